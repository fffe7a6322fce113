import { join, resolve } from "node:path";
import ignore from "ignore";
import { entriesOf, realOrSame, statsOf } from "../host/files.ts";
import { isInside, type Paths } from "../host/paths.ts";
import type { Rule } from "./rules.ts";
import { escapePath } from "./wildcard.ts";

export type PathMatcher = (path: string) => Rule | undefined;

const WILDCARD = /(?<!\\)[*?[]/;
const MAX_MATCHES = 2000;

/** Matches absolute paths against gitignore-like rules. `wide` is for deny and ask, where a doubt counts as a match. */
export function pathMatcher(rules: readonly Rule[], paths: Paths, wide: boolean): PathMatcher {
  const options = { ignoreCase: wide, allowRelativePaths: true };
  const [anchored, floating] = [ignore(options), ignore(options)];
  for (const [index, rule] of rules.entries()) {
    const mark = String(index);
    const { pattern } = rule;
    if (pattern === undefined) continue;
    if (isFloating(pattern)) floating.add({ pattern: pattern.replace(/\/$/, "").replace(/^#/, "\\#"), mark });
    for (const form of absoluteForms(rule, paths, wide)) {
      // `src/**` covers `src` too: listing or removing the folder reaches all that is in it.
      anchored.add({ pattern: form === "/" ? "**" : form.replace(/(?<=[^*])\/\*\*$/, ""), mark });
    }
  }
  const everything = rules.find(({ pattern }) => pattern === undefined);
  const start = paths.workspace.length === 1 ? 1 : paths.workspace.length + 1;
  return (path) => {
    if (everything) return everything;
    const relative = isInside(paths.workspace, path) ? path.slice(start) : wide && path.slice(1);
    const found = (relative && floating.test(relative).rule) || anchored.test(path.slice(1) || ".").rule;
    return found && rules[Number(found.mark)];
  };
}

/** A name with no folder before it matches at any depth. */
function isFloating(pattern: string): boolean {
  return pattern.startsWith("**/") || !/\/.|^(~|\.|\.\.|)\/?$/.test(pattern);
}

function absoluteForms({ pattern = "", foreign }: Rule, { workspace, home }: Paths, wide: boolean): string[] {
  if (isFloating(pattern)) return [];
  const inProject = resolve(escapePath(workspace), `./${pattern}`);
  let forms = [inProject];
  if (/^~(\/|$)/.test(pattern)) forms = [resolve(escapePath(home), `.${pattern.slice(1)}`)];
  else if (pattern.startsWith("//")) forms = [resolve(pattern)];
  else if (pattern.startsWith("/")) forms = wide ? [resolve(pattern), inProject] : foreign ? forms : [resolve(pattern)];
  // A link in the workspace may have come with a clone, so it must not stretch an allow rule.
  const followed = forms.filter((form) => wide || !isInside(escapePath(workspace), form));
  return [...forms, ...followed.map(withRealStart)];
}

function withRealStart(form: string): string {
  const names = form.split("/");
  const wild = names.findIndex((name) => WILDCARD.test(name));
  const start = names.splice(0, wild < 0 ? names.length : wild).join("/");
  return join(escapePath(realOrSame(start.replace(/\\(.)/g, "$1") || "/")), ...names);
}

/** What the links that these rules name lead to now, since a tool is judged by the real path that it opens. */
export function linkTargets(rules: readonly Rule[], paths: Paths): Map<string, Rule> {
  const targets = new Map<string, Rule>();
  for (const rule of rules) {
    const { pattern = "*" } = rule;
    const atTop = resolve(escapePath(paths.workspace), pattern.replace(/^\*\*\//, ""));
    for (const form of isFloating(pattern) ? [atTop] : absoluteForms(rule, paths, true)) {
      for (const path of expandGlob(form.replace(/\/\*\*$/, ""), true)) {
        const target = realOrSame(path);
        if (target !== path) targets.set(target, rule);
      }
    }
  }
  return targets;
}

/** The existing paths that an absolute pattern names. As in a shell, a wildcard skips dot files unless `dots`. */
export function expandGlob(pattern: string, dots = false, most = MAX_MATCHES): string[] {
  let paths = ["/"];
  for (const name of pattern.split("/").filter(Boolean)) {
    const wanted = WILDCARD.test(name) && ignore({ ignoreCase: false, allowRelativePaths: true }).add(`/${name}`);
    const namesFor = (folder: string): string[] =>
      wanted
        ? entriesOf(folder)
            .map((entry) => entry.name)
            .filter((found) => (dots || name[0] === "." || found[0] !== ".") && wanted.ignores(found))
        : [name.replace(/\\(.)/g, "$1")];
    paths = paths.flatMap((folder) => namesFor(folder).map((found) => join(folder, found))).slice(0, most);
  }
  return paths.filter(statsOf);
}
