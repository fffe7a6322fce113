import type { Paths } from "../host/paths.ts";
import type { Shell } from "../host/shell.ts";
import type { Mode } from "../kernel/approval.ts";
import type { List, RuleSet } from "./rulebook.ts";
import type { Rule } from "./rules.ts";
import { type Objection, question, refusal } from "./verdict.ts";

/** What an effect is judged by. */
export interface Grounds {
  paths: Paths;
  shell: Pick<Shell, "tempDir" | "outputDir" | "sandbox">;
  /** Whether a feature has told the model of this file, such as a skill's. */
  isOffered(path: string): boolean;
  rules: RuleSet;
  mode: Mode;
  isSecret(path: string): boolean;
}

/** What the deny and ask rules say of `what`. Yolo asks nothing, but is denied like any other mode. */
export function ruleObjection(
  { mode }: Grounds,
  what: string,
  find: (list: Exclude<List, "allow">) => Rule | undefined,
): Objection | undefined {
  const denying = find("deny");
  if (denying) return refusal(`The deny rule ${denying.text} forbids ${what}.`);
  const asking = mode === "yolo" ? undefined : find("ask");
  return asking && question(`The ask rule ${asking.text} covers ${what}.`);
}
