import { basename, normalize } from "node:path";
import { statsOf } from "../host/files.ts";
import { isInProject, isInside, type Paths } from "../host/paths.ts";
import { isSecret, isSecretName, secretPaths } from "../host/protected-paths.ts";
import type { Mode } from "../kernel/approval.ts";
import type { Effect } from "../kernel/tool.ts";
import type { Rules, Settings } from "../settings/schema.ts";
import { regExpFor } from "../util/escape.ts";
import { isFree, judgeGrant, judgeHost, judgePath, judgeTool, type PolicyContext, sandboxOfCommands } from "./judge.ts";
import { ACCESSES, checkRules, LISTS, openRuleSet } from "./rule-set.ts";
import { parseRule, type Rule } from "./rules.ts";
import { flagsFor, type Objection, refusal, type Verdict, verdictOf } from "./verdict.ts";

/** Shared by an agent and its subagents, each of which brings its own mode. */
export interface Policy {
  judge(effects: readonly Effect[], mode: Mode, signal: AbortSignal): Promise<Verdict>;
  /** The file that a path given to a tool means: under `/tmp`, the one that commands see. */
  locate(path: string): Promise<string>;
  /** Whether this real path may be read with no question, so that a search can leave out what may not. */
  mayRead(path: string): boolean;
  /** Whether a deny or ask rule covers reading this real path. */
  guards(path: string): boolean;
  /** Runs a call that has been allowed. Until it ends, the folders that it reads are as open as the workspace. */
  admit<T>(effects: readonly Effect[], run: () => Promise<T>): Promise<T>;
  /** Adds allow rules for as long as the agent is open. */
  allow(rules: readonly string[]): Promise<void>;
  revoke(rule: string): Promise<void>;
  allowRules(): readonly Rule[];
  /** Runs `ask` once every earlier question has been answered or withdrawn. */
  inTurn<T>(ask: (waited: boolean) => Promise<T>, signal: AbortSignal): Promise<T>;
}

interface PolicyOptions {
  paths: Paths;
  settings: Settings;
  shell: PolicyContext["shell"];
  isOffered: PolicyContext["isOffered"];
  hasCommands: boolean;
  /** Those of the rules in `settings` that came from flags or options. */
  typed: Rules | undefined;
  mode(): Mode;
  warn(text: string): void;
}

export async function openPolicy(options: PolicyOptions): Promise<Policy> {
  const { paths, shell, isOffered, hasCommands } = options;
  const hasUndo = options.settings.features?.undo !== false;
  const lists = checkRules(options.settings.permissions ?? {}, options.typed?.allow ?? [], options.warn);
  let rules = await openRuleSet(lists, paths);
  let secrets: RegExp | undefined;
  const admitted = new Set<readonly string[]>();

  async function judge(effects: readonly Effect[], mode: Mode, signal: AbortSignal): Promise<Verdict> {
    const context = { paths, shell, isOffered, hasCommands, hasUndo, rules, mode, isSecret: isHidden };
    if (mode === "plan" && effects.some((effect) => changesSomething(context, effect, effects))) {
      const lacksSandbox = effects.some(({ type }) => type === "exec") && !(await shell.sandbox()).available;
      return planRefusal(await judge(effects, "auto", signal), lacksSandbox);
    }
    rules.followLinks();
    const found: (Objection | undefined)[][] = [];
    for (const effect of effects) found.push(await objectionsTo(context, effect, effects, signal));
    return verdictOf(found.flat());
  }

  /** `isSecret` looks at the disk, so it is kept for the few paths that could be one. */
  function isHidden(path: string): boolean {
    secrets ??= new RegExp(`^(${secretPaths(paths).map(regExpFor).join("|")})`, "i");
    const suspect = isSecretName(basename(path)) || secrets.test(path);
    return suspect && isSecret(paths, path);
  }

  return {
    judge,
    async locate(given) {
      const path = normalize(given);
      if (!isInside("/tmp", path) || isInProject(paths, path) || options.mode() === "yolo") return given;
      // A rule that names the path is about the user's own /tmp, and so is a file that is only there.
      const isRuled = LISTS.some((list) => ACCESSES.some((access) => rules.forPath(list, access, path)?.pattern));
      const own = isRuled ? undefined : (await sandboxOfCommands({ shell, rules, hasCommands }))?.locate(path);
      return own && own !== path && (statsOf(own) || !statsOf(path)) ? own : given;
    },
    mayRead(path) {
      if (rules.forPath("deny", "read", path)) return false;
      if (options.mode() === "yolo") return true;
      const opened = (): string[] => [...admitted].flat().filter((folder) => isInside(folder, path));
      // The user has answered for a folder that is itself secret or asked about, and so for what is in it.
      if (rules.forPath("ask", "read", path)) return opened().some((folder) => rules.forPath("ask", "read", folder));
      if (isFree(options, "read", path)) return true;
      if (isHidden(path)) return opened().some(isHidden) || rules.names("read", path, isHidden);
      return isInProject(paths, path) || opened().length > 0 || rules.forPath("allow", "read", path) !== undefined;
    },
    guards: (path) => Boolean(rules.forPath("deny", "read", path) ?? rules.forPath("ask", "read", path)),
    admit(effects, run) {
      const folders = effects.flatMap(({ type, target }) => (type === "read" ? target : []));
      admitted.add(folders);
      return run().finally(() => admitted.delete(folders));
    },
    async allow(more) {
      lists.allow.push(...more.map(parseRule));
      rules = await openRuleSet(lists, paths);
    },
    async revoke(rule) {
      lists.allow = lists.allow.filter(({ text }) => text !== rule);
      rules = await openRuleSet(lists, paths);
    },
    allowRules: () => lists.allow,
    inTurn: oneAtATime(),
  };
}

async function objectionsTo(
  context: PolicyContext,
  effect: Effect,
  all: readonly Effect[],
  signal: AbortSignal,
): Promise<(Objection | undefined)[]> {
  switch (effect.type) {
    case "read":
    case "write":
      return judgePath(context, effect.type, effect.target, effect.via);
    case "exec": {
      const kinds = ["bash", "read", "write", "network"] as const;
      if (context.mode === "yolo" && kinds.every((kind) => context.rules.of("deny", kind).length === 0)) return [];
      const { judgeCommand } = await import("./commands/judge.ts");
      const call = { source: effect.target, sandboxed: effect.sandboxed, network: all.some(isOpenNetwork) };
      return judgeCommand(context, call, signal);
    }
    case "network":
      // A command's network is judged with the command, so that a rule can give it to that command alone.
      if (isOpenNetwork(effect) && all.some(({ type }) => type === "exec")) return [];
      return judgeHost(context, effect, all.find(({ type }) => type === "external")?.target);
    case "port":
    case "secret":
      return judgeGrant(context, effect);
    default:
      return judgeTool(context, effect);
  }
}

function isOpenNetwork({ type, target }: Effect): boolean {
  return type === "network" && target === "*";
}

function changesSomething(context: PolicyContext, effect: Effect, all: readonly Effect[]): boolean {
  if (effect.type === "exec") return !effect.sandboxed || all.some(isOpenNetwork);
  if (effect.type === "write") return !isFree(context, "write", effect.target);
  return effect.type === "port" || ("readOnly" in effect && !effect.readOnly);
}

function planRefusal(inAuto: Verdict, lacksSandbox: boolean): Verdict {
  if (inAuto.decision === "deny") return inAuto;
  const more = inAuto.decision === "ask" ? flagsFor(inAuto) : "";
  const flags = more?.startsWith("--mode") ? more : `--mode auto ${more}`.trim();
  const commands = lacksSandbox ? "with no sandbox here it runs no command" : "runs commands in a read-only sandbox";
  return refusal(`Plan mode changes nothing: it only reads, and ${commands}.`, flags);
}

/** Runs each piece of work after the one before. One that is aborted while it waits leaves at once, and never runs. */
function oneAtATime(): <T>(work: (waited: boolean) => Promise<T>, signal: AbortSignal) => Promise<T> {
  let last: Promise<unknown> = Promise.resolve();
  let length = 0;
  return (work, signal) =>
    new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const waited = length++ > 0;
      const leave = (): void => reject(signal.reason);
      signal.addEventListener("abort", leave);
      last = last
        .then(() => {
          signal.removeEventListener("abort", leave);
          signal.throwIfAborted();
          return work(waited);
        })
        .then(resolve, reject)
        .finally(() => length--);
    });
}
