import { dirname, sep } from "node:path";
import { isFolder } from "../host/files.ts";
import { absolutePath, isInProject, isInside, type Paths, shownPath } from "../host/paths.ts";
import { isProtected } from "../host/protected-paths.ts";
import type { Available } from "../host/sandbox/sandbox.ts";
import type { Shell } from "../host/shell.ts";
import type { Mode } from "../kernel/approval.ts";
import type { Effect } from "../kernel/tool.ts";
import type { Access, List, RuleSet } from "./rule-set.ts";
import { canonicalHost, type Rule } from "./rules.ts";
import { allowFlags, type Objection, question, refusal } from "./verdict.ts";
import { escapePath, nameMatches } from "./wildcard.ts";

const DOING = { read: "reading", write: "writing" } as const;

/** What an effect is judged by. */
export interface PolicyContext {
  paths: Paths;
  shell: Pick<Shell, "tempDir" | "outputDir" | "sandbox">;
  /** Whether a feature has told the model of this file, such as a skill's. */
  isOffered(path: string): boolean;
  /** Whether the model has the tool that runs commands. */
  hasCommands: boolean;
  /** Whether the undo feature is on. */
  hasUndo: boolean;
  rules: RuleSet;
  mode: Mode;
  isSecret(path: string): boolean;
}

/** What the deny and ask rules say of `what`. Yolo asks nothing, but is denied like any other mode. */
export function ruleObjection(
  { mode }: PolicyContext,
  what: string,
  find: (list: Exclude<List, "allow">) => Rule | undefined,
): Objection | undefined {
  const denying = find("deny");
  if (denying) return refusal(`The deny rule ${denying.text} forbids ${what}.`);
  const asking = mode === "yolo" ? undefined : find("ask");
  return asking && question(`The ask rule ${asking.text} covers ${what}.`);
}

/** A file tool's access to a real path, which it reached by the name `via`. */
export async function judgePath(
  context: PolicyContext,
  access: Access,
  path: string,
  via = path,
): Promise<(Objection | undefined)[]> {
  const ruled = [...new Set([path, via])].map((name) => pathRuleObjection(context, access, name));
  if (context.mode === "yolo" || isFree(context, access, path)) return ruled;
  const guarded = access === "write" ? protectedObjection(context, path) : undefined;
  const delicate = guarded ?? secretObjection(context, access, path);
  const elsewhere = delicate ? undefined : locationObjection(context, access, path);
  // To ask a file tool about what any command does unasked would protect nothing.
  const isPlain = elsewhere && context.mode !== "ask" && !context.isSecret(via);
  const sandbox = isPlain ? await sandboxOfCommands(context) : undefined;
  return [...ruled, delicate ?? (sandbox?.reaches(access, path) ? undefined : elsewhere)];
}

/** The sandbox, if the model can run commands in it. */
export async function sandboxOfCommands({
  shell,
  rules,
  hasCommands,
}: Pick<PolicyContext, "shell" | "rules" | "hasCommands">): Promise<Available | undefined> {
  const stopsAll = ({ pattern, reach }: Rule): boolean => pattern === undefined && reach === "sandboxed";
  if (!hasCommands || [...rules.of("deny", "bash"), ...rules.of("ask", "bash")].some(stopsAll)) return undefined;
  const status = await shell.sandbox();
  return status.available ? status : undefined;
}

/** The session's own scratch space and saved output, and the skills that the model was told of. */
export function isFree(
  { shell, isOffered }: Pick<PolicyContext, "shell" | "isOffered">,
  access: Access,
  path: string,
): boolean {
  if (isInside(shell.tempDir, path)) return true;
  return access === "read" && (isInside(shell.outputDir, path) || isOffered(path));
}

export function pathRuleObjection(context: PolicyContext, access: Access, path: string): Objection | undefined {
  const what = `${DOING[access]} ${shownPath(context.paths.workspace, path)}`;
  return ruleObjection(context, what, (list) => context.rules.forPath(list, access, path));
}

export function secretObjection(
  { paths, rules, isSecret }: PolicyContext,
  access: Access,
  path: string,
): Objection | undefined {
  if (!isSecret(path) || rules.names(access, path, isSecret)) return undefined;
  const rule = [pathRule(access, path, paths)];
  return question(`${shownPath(paths.workspace, path)} may hold secrets.`, rule, rule);
}

export function isInGit(path: string): boolean {
  return path.toLowerCase().split(sep).includes(".git");
}

export function protectedObjection({ paths, rules }: PolicyContext, path: string): Objection | undefined {
  const shown = shownPath(paths.workspace, path);
  if (isProtected(paths, path)) {
    const reason = `${shown} is read-only: git hooks, git config and ZenCode's settings can make programs run outside the sandbox. Ask the user to make the change.`;
    return refusal(reason, "--mode yolo");
  }
  if (!isInGit(shown) || rules.names("write", path, isInGit)) return undefined;
  return question(`${shown} is part of .git, which undo does not cover.`, [pathRule("write", path, paths)]);
}

export function locationObjection(
  { paths, rules, mode }: PolicyContext,
  access: Access,
  path: string,
): Objection | undefined {
  const inside = isInProject(paths, path);
  if ((inside && (access === "read" || mode !== "ask")) || rules.forPath("allow", access, path)) return undefined;
  const exact = pathRule(access, path, paths);
  const kept = inside || access === "read" ? folderRule(access, path, paths) : exact;
  const reason = inside
    ? "Ask mode asks before each write."
    : `${path} is outside the workspace${access === "write" ? ", where undo does not reach" : ""}.`;
  return question(reason, [exact], kept ? [kept] : undefined);
}

/** The rule for a host, or for `*`, which is a command's use of the whole network. */
export function hostRule({ rules }: PolicyContext, list: List, host: string, proxied = false): Rule | undefined {
  return rules.of(list, "network").find(({ pattern, foreign }) => {
    // A bare `WebFetch` is about pages, and says nothing of commands.
    if (pattern === undefined) return !foreign || !(proxied || host === "*");
    return host !== "*" && nameMatches(pattern, host);
  });
}

/** `tool` is set if that tool always connects to this host, so that to allow the tool is enough. */
export function judgeHost(
  context: PolicyContext,
  effect: Extract<Effect, { type: "network" }>,
  tool?: string,
): (Objection | undefined)[] {
  const host = canonicalHost(effect.target);
  const what = host === "*" ? "the network" : host;
  const find = (list: List): Rule | undefined => hostRule(context, list, host, effect.proxied);
  const ruled = ruleObjection(context, what, find);
  const rule = [tool ? `tool(${tool})` : `network(${host})`];
  if (effect.private) {
    const named = context.rules.of("allow", "network").some(({ pattern }) => pattern === host);
    const reason = `${host} is a private address, which needs an allow rule that names it.`;
    return [ruled, named ? undefined : refusal(reason, allowFlags(rule))];
  }
  if (context.mode === "yolo" || find("allow") || (tool && toolRule(context, "allow", "tool", tool))) return [ruled];
  return [ruled, question(`It connects to ${what}.`, rule, host === "*" ? undefined : rule)];
}

/** What a sandboxed command gets beyond the sandbox: a port of the host's, or a hidden file or variable. */
export function judgeGrant(
  context: PolicyContext,
  { type, target }: Extract<Effect, { type: "port" | "secret" }>,
): (Objection | undefined)[] {
  const { paths, rules, mode } = context;
  const absolute = (name: string): string => absolutePath(paths, name);
  const find = (list: List): Rule | undefined =>
    rules
      .of(list, type)
      .find(({ pattern }) => pattern === undefined || nameMatches(absolute(pattern), absolute(target)));
  const ruled = [ruleObjection(context, type === "port" ? `port ${target}` : target, find)];
  if (type === "secret") ruled.push(pathRuleObjection(context, "read", absolute(target)));
  if (mode === "yolo" || find("allow")) return ruled;
  const reason =
    type === "port"
      ? `It connects to port ${target} on this machine.`
      : `It needs ${target}, whose secret values stay hidden from the model.`;
  return [...ruled, questionFor(reason, `${type}(${target.replace(/\p{Cc}/gu, "*")})`)];
}

function toolRule({ rules }: PolicyContext, list: List, kind: "mcp" | "tool", name: string): Rule | undefined {
  return rules.of(list, kind).find(({ pattern = "*" }) => nameMatches(pattern, name));
}

export function judgeTool(
  context: PolicyContext,
  { type, target, readOnly }: Extract<Effect, { type: "mcp" | "external" }>,
): (Objection | undefined)[] {
  const kind = type === "mcp" ? "mcp" : "tool";
  const find = (list: List): Rule | undefined => toolRule(context, list, kind, target);
  const ruled = ruleObjection(context, target, find);
  // An SDK user vouches for their own tool. A server's word that its tool only reads is not enough.
  if (context.mode === "yolo" || (type === "external" && readOnly) || find("allow")) return [ruled];
  const reason = `${target} runs outside the sandbox, and undo may not cover what it does.`;
  return [ruled, questionFor(reason, `${kind}(${target.replace(/[()\p{Cc}]/gu, "*")})`)];
}

/** A rule with a wildcard covers more than was asked about, so it is not offered for keeping. */
function questionFor(reason: string, rule: string): Objection {
  return question(reason, [rule], rule.includes("*") ? undefined : [rule]);
}

/** The rule for this one path. */
function pathRule(access: "read" | "write", path: string, { workspace }: Paths): string {
  const shown = escapePath(shownPath(workspace, path));
  return `${access}(${shown.includes("/") ? shown : `./${shown}`})`;
}

/** The rule for the folder that the path is in, or for the path alone if that folder holds the workspace or home. */
function folderRule(access: "read" | "write", path: string, paths: Paths): string | undefined {
  const isBroad = (folder: string): boolean => isInside(folder, paths.workspace) || isInside(folder, paths.home);
  if (isBroad(path)) return undefined;
  const folder = isFolder(path) ? path : dirname(path);
  if (isBroad(folder) || dirname(folder) === "/") return pathRule(access, path, paths);
  return `${access}(${escapePath(shownPath(paths.workspace, folder))}/**)`;
}
