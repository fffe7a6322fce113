import { dirname, sep } from "node:path";
import { isFolder } from "../host/look.ts";
import { isInside, type Paths, shownPath } from "../host/paths.ts";
import { isProtected } from "../host/protected-paths.ts";
import type { Effect } from "../kernel/tool.ts";
import { type Grounds, ruleObjection } from "./grounds.ts";
import type { Access, List } from "./rulebook.ts";
import { canonicalHost, type Rule } from "./rules.ts";
import { allowFlags, type Objection, question, refusal } from "./verdict.ts";
import { escapePath, nameMatches } from "./wildcard.ts";

const DOING = { read: "reading", write: "writing" } as const;

/** A file tool's access to a real path, which it reached by the name `via`. */
export function judgePath(grounds: Grounds, access: Access, path: string, via = path): (Objection | undefined)[] {
  const ruled = [...new Set([path, via])].map((name) => pathRuleObjection(grounds, access, name));
  if (grounds.mode === "yolo" || isFree(grounds, access, path)) return ruled;
  const guarded = access === "write" ? protectedObjection(grounds, path) : undefined;
  return [...ruled, guarded ?? secretObjection(grounds, access, path) ?? locationObjection(grounds, access, path)];
}

/** The session's own scratch space and saved output, and the skills that the model was told of. */
export function isFree(
  { shell, isOffered }: Pick<Grounds, "shell" | "isOffered">,
  access: Access,
  path: string,
): boolean {
  if (isInside(shell.tempDir, path)) return true;
  return access === "read" && (isInside(shell.outputDir, path) || isOffered(path));
}

export function pathRuleObjection(grounds: Grounds, access: Access, path: string): Objection | undefined {
  const what = `${DOING[access]} ${shownPath(grounds.paths.workspace, path)}`;
  return ruleObjection(grounds, what, (list) => grounds.rules.forPath(list, access, path));
}

export function secretObjection(
  { paths, rules, isSecret }: Grounds,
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

export function protectedObjection({ paths, rules }: Grounds, path: string): Objection | undefined {
  const shown = shownPath(paths.workspace, path);
  if (isProtected(paths, path)) {
    const reason = `${shown} is read-only: git hooks, git config and ZenCode's settings can make programs run outside the sandbox. Ask the user to make the change.`;
    return refusal(reason, "--mode yolo");
  }
  if (!isInGit(shown) || rules.names("write", path, isInGit)) return undefined;
  return question(`${shown} is part of .git, which undo does not cover.`, [pathRule("write", path, paths)]);
}

export function locationObjection(
  { paths, rules, mode }: Grounds,
  access: Access,
  path: string,
): Objection | undefined {
  const inside = isInside(paths.workspace, path);
  if ((inside && (access === "read" || mode !== "ask")) || rules.forPath("allow", access, path)) return undefined;
  const exact = pathRule(access, path, paths);
  const kept = inside || access === "read" ? folderRule(access, path, paths) : exact;
  const reason = inside
    ? "Ask mode asks before each write."
    : `${path} is outside the workspace${access === "write" ? ", where undo does not reach" : ""}.`;
  return question(reason, [exact], kept ? [kept] : undefined);
}

/** The rule for a host, or for `*`, which is a command's use of the whole network. */
export function hostRule({ rules }: Grounds, list: List, host: string): Rule | undefined {
  return rules.of(list, "network").find(({ pattern, foreign }) => {
    return host === "*" ? pattern === undefined && !foreign : nameMatches(pattern ?? "*", host);
  });
}

export function judgeHost(grounds: Grounds, effect: Extract<Effect, { type: "network" }>): (Objection | undefined)[] {
  const host = canonicalHost(effect.target);
  const what = host === "*" ? "the network" : host;
  const ruled = ruleObjection(grounds, what, (list) => hostRule(grounds, list, host));
  const rule = [`network(${host})`];
  if (effect.private) {
    const named = grounds.rules.of("allow", "network").some(({ pattern }) => pattern === host);
    const reason = `${host} is a private address, which needs an allow rule that names it.`;
    return [ruled, named ? undefined : refusal(reason, allowFlags(rule))];
  }
  if (grounds.mode === "yolo" || hostRule(grounds, "allow", host)) return [ruled];
  return [ruled, question(`It connects to ${what}.`, rule, host === "*" ? undefined : rule)];
}

export function judgeTool(
  grounds: Grounds,
  { type, target, readOnly }: Extract<Effect, { type: "mcp" | "external" }>,
): (Objection | undefined)[] {
  const kind = type === "mcp" ? "mcp" : "tool";
  const find = (list: List): Rule | undefined =>
    grounds.rules.of(list, kind).find(({ pattern = "*" }) => nameMatches(pattern, target));
  const ruled = ruleObjection(grounds, target, find);
  // An SDK user vouches for their own tool. A server's word that its tool only reads is not enough.
  if (grounds.mode === "yolo" || (type === "external" && readOnly) || find("allow")) return [ruled];
  const rule = [`${kind}(${target.replace(/[()\p{Cc}]/gu, "*")})`];
  const reason = `${target} runs outside the sandbox, and undo may not cover what it does.`;
  return [ruled, question(reason, rule, rule[0]?.includes("*") ? undefined : rule)];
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
