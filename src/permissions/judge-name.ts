import type { Effect } from "../kernel/tool.ts";
import { type Grounds, ruleObjection } from "./grounds.ts";
import type { List } from "./rulebook.ts";
import { canonicalHost, type Rule } from "./rules.ts";
import { allowFlags, type Objection, question, refusal } from "./verdict.ts";
import { nameMatches } from "./wildcard.ts";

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
