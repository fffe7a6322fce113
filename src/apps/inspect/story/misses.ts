import { formatElapsed } from "../../../util/figures.ts";
import type { Paths, Preamble, Step, Story } from "./story.ts";

/** Providers cache nothing shorter than about this, and cache in blocks, so a smaller shortfall means nothing. */
const LEAST_TOKENS = 1024;
/** The shortest time for which providers usually keep a prompt. */
const LIFETIME_MS = 5 * 60_000;

type StepRow = Paths & Step;

/** Marks each step that lost over half of what the cache could have held for it, with what had changed. */
export function explainMisses({ rows, preambles }: Story): void {
  const steps = rows.filter((row) => row.kind === "step");
  const preambleOf = (step: Step): Preamble | undefined => preambles[step.request.preamble];
  const providerOf = (step: Step): string | undefined => preambleOf(step)?.model.split("/")[0];
  const caching = new Set(steps.filter(({ usage }) => usage.cached + usage.cacheWrite > 0).map(providerOf));
  for (const step of steps) {
    const previous = rows[step.previous ?? -1];
    if (previous?.kind !== "step" || !caching.has(providerOf(step))) continue;
    const possible = Math.min(previous.usage.input, step.usage.input);
    if (possible - step.usage.cached <= Math.max(LEAST_TOKENS, possible / 2)) continue;
    const causes = [...preambleChanges(preambleOf(previous), preambleOf(step)), ...historyChanges(step)];
    step.miss = causes.join(" ") || idleness(previous, step);
  }
}

function preambleChanges(before: Preamble | undefined, after: Preamble | undefined): string[] {
  if (!before || !after) return [];
  const specsOf = ({ tools }: Preamble): Map<string, string> =>
    new Map(tools.map(({ name, description, schema }) => [name, `${description} ${schema}`]));
  const [old, now] = [specsOf(before), specsOf(after)];
  const tools = [...new Set([...old.keys(), ...now.keys()])]
    .filter((name) => old.get(name) !== now.get(name))
    .map((name) => `${name} ${!old.has(name) ? "added" : now.has(name) ? "altered" : "removed"}`);
  return [
    before.model !== after.model && `The model changed from ${before.model} to ${after.model}.`,
    before.system !== after.system && "The system prompt changed.",
    tools.length > 0 && `The tools changed: ${tools.join(", ")}.`,
  ].filter((cause) => cause !== false);
}

function historyChanges({ edits }: Step): string[] {
  return [...new Set(edits)].map((edit) =>
    edit === "compaction" ? "A compaction rewrote the history." : "A rewind took the history back.",
  );
}

function idleness(previous: StepRow, step: StepRow): string {
  const idle = Math.max(0, (step.spans[0]?.start ?? step.at) - previous.at);
  return idle >= LIFETIME_MS
    ? `Nothing changed, but the session was idle for ${formatElapsed(idle)}, so the cache had probably expired.`
    : `Nothing changed, and only ${formatElapsed(idle)} had passed. The provider did not use its cache.`;
}
