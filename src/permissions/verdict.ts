import { shellQuoted } from "../util/escape.ts";

/** Why a call needs a yes. */
export interface Question {
  decision: "ask";
  reason: string;
  /** The narrowest allow rules that would settle it. Absent when none would. */
  rules?: readonly string[];
  /** Short rules that would settle it and its like, and are safe to keep. */
  always?: readonly string[];
  /** Null when no flag could spare the question, not even yolo. */
  flags?: null;
}

interface Refusal {
  decision: "deny";
  reason: string;
  /** The flags that would lift it, if any would. */
  flags: string | null;
}

export type Objection = Question | Refusal;
export type Verdict = { decision: "allow" } | Objection;

const REASONS_SHOWN = 5;

export function question(reason: string, rules?: readonly string[], always?: readonly string[]): Question {
  return { decision: "ask", reason, rules, always };
}

export function refusal(reason: string, flags: string | null = null): Refusal {
  return { decision: "deny", reason, flags };
}

/** Deny beats ask beats allow. The questions about one call become one. */
export function verdictOf(found: readonly (Objection | undefined)[]): Verdict {
  const refusals = found.filter((objection) => objection?.decision === "deny");
  const questions = found.filter((objection) => objection?.decision === "ask");
  const refused = refusals.find(({ flags }) => flags === null) ?? refusals[0];
  if (refused) return refused;
  if (questions.length === 0) return { decision: "allow" };
  const reasons = [...new Set(questions.map(({ reason }) => reason))];
  const more = reasons.length > REASONS_SHOWN ? [`There are ${reasons.length - REASONS_SHOWN} more reasons.`] : [];
  const all = (field: "rules" | "always"): string[] | undefined =>
    questions.every((one) => one[field]) ? [...new Set(questions.flatMap((one) => one[field] ?? []))] : undefined;
  return question([...reasons.slice(0, REASONS_SHOWN), ...more].join(" "), all("rules"), all("always"));
}

/** The flags that would let the call run with nobody to ask, ready to paste into a shell. */
export function flagsFor(objection: Objection): string | null {
  if (objection.decision === "deny" || objection.flags === null) return objection.flags ?? null;
  return objection.rules ? allowFlags(objection.rules) : "--mode yolo";
}

export function allowFlags(rules: readonly string[]): string {
  return rules.map((rule) => `--allow ${shellQuoted(rule)}`).join(" ");
}
