import { sep } from "node:path";
import { isInside, shownPath } from "../host/paths.ts";
import { isProtected } from "../host/protected-paths.ts";
import { type Grounds, ruleObjection } from "./grounds.ts";
import { folderRule, pathRule } from "./offers.ts";
import type { Access } from "./rulebook.ts";
import { type Objection, question, refusal } from "./verdict.ts";

const DOING = { read: "reading", write: "writing" } as const;

/** A file tool's access to a real path, which it reached by the name `via`. */
export function judgePath(grounds: Grounds, access: Access, path: string, via = path): (Objection | undefined)[] {
  const ruled = [...new Set([path, via])].map((name) => pathRuleObjection(grounds, access, name));
  if (grounds.mode === "yolo" || isFree(grounds, access, path)) return ruled;
  const guarded = access === "write" ? protection(grounds, path) : undefined;
  return [...ruled, guarded ?? secrecy(grounds, access, path) ?? confinement(grounds, access, path)];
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

export function secrecy({ paths, rules, isSecret }: Grounds, access: Access, path: string): Objection | undefined {
  if (!isSecret(path) || rules.names(access, path, isSecret)) return undefined;
  const rule = [pathRule(access, path, paths)];
  return question(`${shownPath(paths.workspace, path)} may hold secrets.`, rule, rule);
}

export function isInGit(path: string): boolean {
  return path.toLowerCase().split(sep).includes(".git");
}

export function protection({ paths, rules }: Grounds, path: string): Objection | undefined {
  const shown = shownPath(paths.workspace, path);
  if (isProtected(paths, path)) {
    const reason = `${shown} is read-only: git hooks, git config and ZenCode's settings can make programs run outside the sandbox. Ask the user to make the change.`;
    return refusal(reason, "--mode yolo");
  }
  if (!isInGit(shown) || rules.names("write", path, isInGit)) return undefined;
  return question(`${shown} is part of .git, which undo does not cover.`, [pathRule("write", path, paths)]);
}

export function confinement({ paths, rules, mode }: Grounds, access: Access, path: string): Objection | undefined {
  const inside = isInside(paths.workspace, path);
  if ((inside && (access === "read" || mode !== "ask")) || rules.forPath("allow", access, path)) return undefined;
  const exact = pathRule(access, path, paths);
  const kept = inside || access === "read" ? folderRule(access, path, paths) : exact;
  const reason = inside
    ? "Ask mode asks before each write."
    : `${path} is outside the workspace${access === "write" ? ", where undo does not reach" : ""}.`;
  return question(reason, [exact], kept ? [kept] : undefined);
}
