import { dirname } from "node:path";
import { isInside, type Paths } from "../host/paths.ts";
import type { Rules } from "../settings/schema.ts";
import { ConfigError, messageOf } from "../util/errors.ts";
import type { PathMatcher } from "./path-rules.ts";
import { isCompound, parseRule, type Rule, type RuleKind } from "./rules.ts";

export const LISTS = ["deny", "ask", "allow"] as const;
export const ACCESSES = ["read", "write"] as const;
export type List = (typeof LISTS)[number];
export type Access = (typeof ACCESSES)[number];

export interface RuleSet {
  of(list: List, kind: RuleKind): readonly Rule[];
  forPath(list: List, access: Access, path: string): Rule | undefined;
  /** Whether an allow rule is for this delicate path itself or a delicate folder round it, and not for all of `src`. */
  names(access: Access, path: string, isSensitive: (folder: string) => boolean): boolean;
  /** Looks again at where the links that deny and ask rules name lead. */
  followLinks(): void;
}

const SHOWN_LENGTH = 200;

/**
 * Skipping a bad allow rule only means more questions, so one in a file is a warning. Skipping any other would let
 * through what the user meant to stop, and one that was just typed can be put right at once, so those are errors.
 */
export function checkRules(rules: Rules, typed: readonly string[], warn: (text: string) => void): Record<List, Rule[]> {
  const checked = (list: List): Rule[] =>
    (rules[list] ?? []).flatMap((text) => {
      try {
        const rule = parseRule(text);
        if (list === "allow" && isCompound(rule)) throw new Error("each part of a command needs a rule of its own");
        return [rule];
      } catch (error) {
        const shown = JSON.stringify(String(text).slice(0, SHOWN_LENGTH));
        const problem = `The ${list} rule ${shown} is not valid: ${messageOf(error)}.`;
        if (list !== "allow" || typed.includes(text)) throw new ConfigError(problem);
        warn(`${problem} It is ignored.`);
        return [];
      }
    });
  return { deny: checked("deny"), ask: checked("ask"), allow: checked("allow") };
}

export async function openRuleSet(rules: Record<List, readonly Rule[]>, paths: Paths): Promise<RuleSet> {
  const of = (list: List, kind: RuleKind): Rule[] => rules[list].filter((rule) => rule.kind === kind);
  const hasPaths = Object.values(rules).some((list) => list.some(({ kind }) => kind === "read" || kind === "write"));
  if (!hasPaths) return { of, forPath: () => undefined, names: () => false, followLinks() {} };

  const { pathMatcher, linkTargets } = await import("./path-rules.ts");
  const matchers = new Map<string, PathMatcher>();
  const links = new Map<string, [target: string, rule: Rule][]>();
  for (const access of ACCESSES) {
    for (const list of LISTS) {
      const own = of(list, access);
      if (own.length > 0) matchers.set(list + access, pathMatcher(own, paths, list !== "allow"));
    }
  }
  return {
    of,
    forPath: (list, access, path) =>
      matchers.get(list + access)?.(path) ?? links.get(list + access)?.find(([target]) => isInside(target, path))?.[1],
    names: (access, path, isSensitive) =>
      of("allow", access).some((rule) => {
        if (rule.pattern === undefined) return true;
        const matches = pathMatcher([rule], paths, false);
        if (!matches(path)) return false;
        let top = path;
        while (top !== "/" && matches(dirname(top))) top = dirname(top);
        return top === path ? !/(^|\/)\*+$/.test(rule.pattern) : isSensitive(top);
      }),
    followLinks() {
      for (const list of ["deny", "ask"] as const) {
        for (const access of ACCESSES) {
          links.set(list + access, [...linkTargets(of(list, access), paths)]);
        }
      }
    },
  };
}
