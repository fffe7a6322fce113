// Claude Code's protocol: what a hook is given, how it is run, and what its answer means.

import { findProgram } from "../../host/files.ts";
import { maskAll } from "../../host/mask.ts";
import { within } from "../../host/within.ts";
import type { Opinion } from "../../kernel/extension.ts";
import type { FeatureHost } from "../../kernel/feature.ts";
import type { Json, JsonObject } from "../../kernel/message.ts";
import type { Effect } from "../../kernel/tool.ts";
import { onlyOnce } from "../../settings/offers.ts";
import { isObject, objectOf, parseJson, stringOf } from "../../util/json.ts";
import { EXIT_SECONDS, type Hook, type HookEvent, hooksIn } from "./hook.ts";

const SLOW_MS = 1000;
const COMMAND_SHOWN = 80;
const CLAUDE_MODES = { plan: "plan", ask: "default", auto: "acceptEdits", yolo: "bypassPermissions" };
const OUTPUT_MB = 8;
/** How long its output may stay open after it exits, held by something that it left running. */
const DRAIN_MS = 1000;
const BLOCKING_EXIT = 2;
const TEXT_LENGTH = 10_000;
const NO_REASON = "It gave no reason.";

/** What one hook said. */
interface Answer {
  /** Why it objects. What that stops depends on the event. */
  block?: string;
  /** Why the whole turn must end. */
  halt?: string;
  /** For the model. */
  context?: string;
  /** For the user. */
  message?: string;
  /** What went wrong with the hook itself, as the end of a sentence. */
  fault?: string;
  opinion?: Opinion;
  updatedInput?: JsonObject;
}

/** What the hooks of one event said together. The most careful opinion wins. */
type Outcome = Pick<Answer, "block" | "halt" | "context" | "opinion"> & { updates: JsonObject[] };

/** `failure` ends a sentence that says why there is no exit code. */
type Exit = { code: number; stdout: string; stderr: string } | { failure: string };

export class HookRunner {
  readonly #host: FeatureHost;
  readonly #hooks: readonly Hook[];
  readonly #background = new Set<Promise<unknown>>();
  readonly #closing = new AbortController();
  /** What hooks in the background have said, and the model has not yet been told. */
  readonly news: string[] = [];

  constructor(host: FeatureHost) {
    const { hooks, faults, unsupported } = hooksIn(host.settings);
    unsupported.forEach(onlyOnce(host.paths, host.main.warn));
    for (const fault of faults) host.main.warn(fault);
    this.#host = host;
    this.#hooks = hooks;
  }

  /** The hooks of an event that match any of the names. */
  matching(event: HookEvent, names: readonly string[] = [""]): Hook[] {
    return this.#hooks.filter((hook) => hook.event === event && names.some(hook.matches));
  }

  /** Runs them side by side, and tells the user what is for the user. A command that is listed twice runs once. */
  async run(listed: readonly Hook[], fields: JsonObject, signal: AbortSignal): Promise<Outcome> {
    const hooks = [
      ...new Map(listed.map((hook) => [JSON.stringify([hook.command, hook.args, hook.env]), hook])).values(),
    ];
    for (const hook of hooks.filter(({ isAsync }) => isAsync)) this.#start(hook, fields);
    const answers = await Promise.all(
      hooks.filter(({ isAsync }) => !isAsync).map((hook) => this.#ask(hook, fields, signal)),
    );
    const all = (name: "block" | "halt" | "context"): string | undefined =>
      answers.flatMap((answer) => answer[name] ?? []).join("\n") || undefined;
    const opinions = answers.flatMap(({ opinion }) => opinion ?? []);
    return {
      block: all("block"),
      halt: all("halt"),
      context: all("context"),
      opinion: opinions.find(({ decision }) => decision === "ask") ?? opinions[0],
      updates: answers.flatMap(({ updatedInput }) => (updatedInput ? [updatedInput] : [])),
    };
  }

  /** The same, so that undo covers what they change. */
  runUndoable(id: string, hooks: readonly Hook[], fields: JsonObject, signal: AbortSignal): Promise<Outcome> {
    if (hooks.every(({ isAsync }) => isAsync)) return this.run(hooks, fields, signal);
    const effects = hooks.map(({ command }): Effect => ({ type: "exec", target: command, sandboxed: false }));
    return this.#host.perform(id, effects, () => this.run(hooks, fields, signal), signal);
  }

  /** Runs the last hooks, and gives those in the background a moment to end. */
  async close(last: readonly Hook[], fields: JsonObject): Promise<void> {
    const ending = this.run(last, fields, this.#closing.signal);
    await Promise.all([ending, within(Promise.all(this.#background), EXIT_SECONDS * 1000)]);
    this.#closing.abort();
  }

  /** What it is about has happened by the time that it answers, so it decides nothing. */
  #start(hook: Hook, fields: JsonObject): void {
    const running = this.#ask(hook, fields, this.#closing.signal)
      .then(({ block, context }) =>
        this.news.push(...[block ?? context ?? []].flat().map((text) => `From a ${hook.event} hook:\n${text}`)),
      )
      .catch(() => {}) // the session has closed
      .finally(() => this.#background.delete(running));
    this.#background.add(running);
  }

  async #ask(hook: Hook, fields: JsonObject, signal: AbortSignal): Promise<Answer> {
    const { workspace, keys, mode, main } = this.#host;
    const { session, emit, warn } = main;
    const mask = <T>(value: T): T => maskAll(value, keys.values());
    const input = {
      session_id: session.id,
      transcript_path: `${session.dir}.jsonl`,
      cwd: workspace,
      hook_event_name: hook.event,
      permission_mode: CLAUDE_MODES[mode()],
      ...fields,
    };
    const slow = setTimeout(
      () => hook.isAsync || emit({ type: "activity", text: `Running a ${hook.event} hook` }),
      SLOW_MS,
    );
    const running = execute(this.#host, hook, `${JSON.stringify(mask(input))}\n`, signal);
    // Masked twice: before a cut can split a key, and after JSON's escapes are read.
    const answer = mask(answerOf(hook.event, mask(await running.finally(() => clearTimeout(slow)))));
    if (answer.message) emit({ type: "notice", level: "info", text: answer.message });
    const command = mask(hook.command).slice(0, COMMAND_SHOWN);
    const fault = answer.fault && `The ${hook.event} hook \`${command}\` ${answer.fault}`;
    if (fault) warn(fault);
    // A yes to `git status` is not one to what else the command does.
    const mayApprove = !hook.fitsOnlyPart || answer.opinion?.decision === "ask";
    return {
      ...answer,
      block: answer.block ?? (hook.failsClosed ? fault : undefined),
      opinion: mayApprove ? answer.opinion : undefined,
    };
  }
}

/** Runs one hook, unconfined and without provider keys. Rejects only if the signal fires. */
async function execute({ paths, shell }: FeatureHost, hook: Hook, input: string, signal: AbortSignal): Promise<Exit> {
  signal.throwIfAborted();
  const { workspace } = paths;
  const own: Record<string, string> = { CLAUDE_PROJECT_DIR: workspace, ...hook.env };
  const filled = (word: string): string => word.replace(/\$\{(\w+)\}/g, (text, name: string) => own[name] ?? text);
  const bash = findProgram(paths, "bash");
  const argv = hook.args ? [hook.command, ...hook.args].map(filled) : [bash ?? "/bin/sh", "-c", "--", hook.command];
  if ([...argv, ...Object.entries(own).flat()].join().includes("\0")) return { failure: "has a NUL character in it" };
  // Node's pipes are sockets, on which `> /dev/stderr` and `< /dev/stdin` fail, so `cat` puts real ones between.
  const relay = 'exec -- "$0" "$@" < <(exec cat 2>/dev/null) > >(exec cat) 2> >(exec cat >&2)';
  const [program = "", ...args] = bash ? [bash, "--norc", "-c", relay, ...argv] : argv;
  const group = await shell.spawn(program, args, { env: { ...shell.env(), PWD: workspace, ...own } });
  const { child } = group;
  const closed = new Promise((resolve) => child.once("close", resolve));
  const output = { stdout: "", stderr: "" };
  let failure: string | undefined;
  const ended = new Promise<void>((resolve) => {
    const fail = (why: string): void => {
      failure ??= why;
      resolve();
    };
    for (const name of ["stdout", "stderr"] as const) {
      child[name].setEncoding("utf8").on("data", (text: string) => {
        if (output[name].length < OUTPUT_MB << 20) output[name] += text;
        else fail(`printed more than ${OUTPUT_MB} MB, and was stopped`);
      });
    }
    child.once("error", (error) => fail(`could not be started (${error.message})`));
    child.once("exit", (_code, name) => (name ? fail(`was ended by ${name}`) : resolve()));
  });
  child.stdin.end(input);

  const isInTime = await within(ended, hook.seconds * 1000, signal);
  if (!isInTime) failure = `took more than ${hook.seconds} s, and was stopped`;
  if (failure) await group.stop();
  else await within(closed, DRAIN_MS);
  // What it left running, such as a sound or a server, goes on until the session ends, and is not listened to.
  for (const stream of [child.stdout, child.stderr]) stream.removeAllListeners("data").resume();
  signal.throwIfAborted();
  return failure ? { failure } : { code: child.exitCode ?? 1, ...output };
}

function answerOf(event: HookEvent, exit: Exit): Answer {
  if ("failure" in exit) return { fault: exit.failure };
  const { code, stderr } = exit;
  if (code === BLOCKING_EXIT) return { block: textIn(stderr) ?? NO_REASON };
  if (code !== 0) return { fault: [`exited with ${code}`, textIn(stderr, 500)].filter(Boolean).join(": ") };

  const stdout = exit.stdout.trim();
  const json = parseJson(stdout);
  if (isObject(json)) return fromJson(event, json);
  if (event === "SessionStart" || event === "UserPromptSubmit") return { context: textIn(stdout) };
  return stdout.startsWith("{") ? { fault: "printed JSON that is not valid" } : {};
}

function fromJson(event: HookEvent, json: JsonObject): Answer {
  const specific = objectOf(json.hookSpecificOutput);
  const decisions = [event === "PreToolUse" ? specific.permissionDecision : undefined, json.decision];
  const said = decisions.flatMap((decision) => textIn(decision)?.toLowerCase() ?? []);
  const says = (...words: string[]): boolean => said.some((word) => words.includes(word));
  const reason = textIn(specific.permissionDecisionReason) ?? textIn(json.reason);
  const unknown = said.find((word) => !["block", "deny", "ask", "allow", "approve"].includes(word));
  const decision = says("ask") ? "ask" : "skip-question";
  return {
    block: says("block", "deny") ? (reason ?? NO_REASON) : undefined,
    halt: json.continue === false ? (textIn(json.stopReason) ?? NO_REASON) : undefined,
    context: textIn(specific.additionalContext ?? json.additionalContext),
    message: textIn(json.systemMessage),
    fault: unknown && `gave the unknown decision "${unknown}"`,
    opinion: says("ask", "allow", "approve")
      ? { decision, reason: reason ?? "A hook asks about this call." }
      : undefined,
    updatedInput: isObject(specific.updatedInput) ? specific.updatedInput : undefined,
  };
}

function textIn(value: Json | undefined, length = TEXT_LENGTH): string | undefined {
  const text = stringOf(value).trim();
  return text.length > length ? `${text.slice(0, length).toWellFormed()} [cut]` : text || undefined;
}
