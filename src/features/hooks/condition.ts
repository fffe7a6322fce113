import { absolutePath, type Paths } from "../../host/paths.ts";
import type { JsonObject } from "../../kernel/message.ts";
import { allows, catches, catchesText } from "../../permissions/commands/match.ts";
import { parseCommand } from "../../permissions/commands/parse.ts";
import { pathMatcher } from "../../permissions/path-rules.ts";
import { canonicalHost, kindNamed, type Rule } from "../../permissions/rules.ts";
import { nameMatches } from "../../permissions/wildcard.ts";
import { stringOf } from "../../util/json.ts";

/** How a hook's `if` fits a call. In doubt it fits in `part`, so that a guard runs and an approval does not count. */
export function fitOf(rule: Rule, tool: string, input: JsonObject, paths: Paths): "whole" | "part" | undefined {
  const { kind, pattern = "*" } = rule;
  const wholly = (fits: unknown): "whole" | undefined => (fits ? "whole" : undefined);
  if (kind === "mcp") return wholly(nameMatches(`mcp__${pattern.replace("/", "__")}`, tool));
  if (kind === "tool") return wholly(nameMatches(pattern, tool));
  if (kind !== kindNamed(tool)) return undefined;
  if (rule.pattern === undefined) return "whole";
  if (kind === "network") {
    const url = stringOf(input.url);
    return URL.canParse(url) ? wholly(nameMatches(pattern, canonicalHost(new URL(url).hostname))) : "part";
  }
  if (kind !== "bash") {
    const path = absolutePath(paths, stringOf(input.path));
    return wholly(pathMatcher([rule], paths, false)(path)) ?? (pathMatcher([rule], paths, true)(path) && "part");
  }
  const command = stringOf(input.command);
  const { parts, unclear } = parseCommand(command, paths);
  if (!unclear && !catchesText(rule, command) && !parts.some((part) => catches(rule, part))) return undefined;
  return wholly(!unclear && parts.every((part) => !part.needsRule || allows(rule, part))) ?? "part";
}
