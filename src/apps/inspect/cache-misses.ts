import { providerOf } from "../../kernel/model.ts";
import { formatElapsed } from "../../util/figures.ts";
import { NONE, type Row, type Setup, type Step, setupOf, type Timeline } from "./timeline.ts";

/** Providers cache nothing shorter than about this, and cache in blocks, so a smaller shortfall means nothing. */
const LEAST_TOKENS = 1024;
/** The shortest time for which providers usually keep a prompt. */
const LIFETIME_MS = 5 * 60_000;

/** Marks each step that lost over half of what the cache could have held for it, with what had changed. */
export function explainMisses(timeline: Timeline): void {
  const steps = timeline.rows.filter((row) => row.kind === "step");
  const providerAt = ({ request }: Step): string | undefined => providerOf(setupOf(timeline, request)?.model);
  const caching = new Set(steps.filter(({ usage }) => usage.cached + usage.cacheWrite > 0).map(providerAt));
  for (const step of steps) {
    const previous = timeline.rows[step.previous ?? NONE];
    if (previous?.kind !== "step" || !caching.has(providerAt(step))) continue;
    const possible = Math.min(previous.usage.input, step.usage.input);
    if (possible - step.usage.cached <= Math.max(LEAST_TOKENS, possible / 2)) continue;
    const [before, after] = [setupOf(timeline, previous.request), setupOf(timeline, step.request)];
    const causes = [
      ...(before && after ? setupChanges(before, after) : []),
      step.edits.includes("compaction") && "A compaction rewrote the history.",
      step.edits.includes("rewind") && "A rewind took the history back.",
    ];
    step.miss = causes.filter(Boolean).join(" ") || idleTime(previous, step);
  }
}

function setupChanges(before: Setup, after: Setup): (string | false)[] {
  const specsOf = ({ tools }: Setup): Map<string, string> =>
    new Map(tools.map((tool) => [tool.name, JSON.stringify(tool)]));
  const [old, now] = [specsOf(before), specsOf(after)];
  const tools = [...new Set([...old.keys(), ...now.keys()])]
    .filter((name) => old.get(name) !== now.get(name))
    .map((name) => `${name} ${!old.has(name) ? "added" : now.has(name) ? "altered" : "removed"}`);
  return [
    before.model !== after.model && `The model changed from ${before.model} to ${after.model}.`,
    before.system !== after.system && "The system prompt changed.",
    tools.length > 0 && `The tools changed: ${tools.join(", ")}.`,
  ];
}

function idleTime(previous: Row<Step>, step: Row<Step>): string {
  const idle = Math.max(0, (step.spans[0]?.start ?? step.at) - previous.at);
  return idle >= LIFETIME_MS
    ? `Nothing changed, but the session was idle for ${formatElapsed(idle)}, so the cache had probably expired.`
    : `Nothing changed, and only ${formatElapsed(idle)} had passed. The provider did not use its cache.`;
}
