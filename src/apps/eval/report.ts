import { addCost, addUsage, NO_USAGE, type Usage } from "../../kernel/message.ts";
import { escapeControls } from "../../util/escape.ts";
import { formatCost, formatDuration, formatTokens } from "../../util/figures.ts";
import { table } from "../../util/words.ts";
import type { RunRecord } from "./records.ts";

/** The normal quantile for 95%. */
const Z = 1.959964;

/** `steps`, `usage`, `costUsd` and `ms` are totals. */
export interface Summary
  extends Pick<RunRecord, "model" | "agent" | "steps" | "costUsd" | "ms" | "calls" | "failedCalls"> {
  runs: number;
  passed: number;
  passRate: number;
  interval: [number, number];
  usage: Usage;
  endings: Record<string, number>;
}

/** Wilson's score interval, which stays honest with few runs and at rates near 0 or 1. */
function wilson(passed: number, runs: number): [number, number] {
  const centre = passed + Z ** 2 / 2;
  const spread = Z * Math.sqrt((passed * (runs - passed)) / runs + Z ** 2 / 4);
  const bound = (value: number): number => Math.min(1, Math.max(0, value / (runs + Z ** 2)));
  return [bound(centre - spread), bound(centre + spread)];
}

export function summarise(records: readonly RunRecord[]): Summary[] {
  const contenders = new Map(records.map((record) => [labelOf(record), record]));
  return [...contenders]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([label, { model, agent }]) => {
      const own = records.filter((record) => labelOf(record) === label);
      const sum = (field: "steps" | "ms" | "calls"): number => own.reduce((total, record) => total + record[field], 0);
      const passed = own.filter((record) => record.passed).length;
      return {
        model,
        agent,
        runs: own.length,
        passed,
        passRate: passed / own.length,
        interval: wilson(passed, own.length),
        steps: sum("steps"),
        usage: own.map(({ usage }) => usage).reduce(addUsage, NO_USAGE),
        costUsd: own.map(({ costUsd }) => costUsd).reduce(addCost, 0),
        ms: sum("ms"),
        calls: sum("calls"),
        failedCalls: counted(own.flatMap(({ failedCalls }) => Object.entries(failedCalls))),
        endings: counted(own.map(({ ending }) => [ending, 1])),
      };
    });
}

export function labelOf({ model, agent }: Pick<RunRecord, "model" | "agent">): string {
  return agent === "bare" ? `${model} (bare)` : model;
}

function counted(counts: readonly (readonly [string, number])[]): Record<string, number> {
  const totals = new Map<string, number>();
  for (const [name, count] of counts) totals.set(name, (totals.get(name) ?? 0) + count);
  return Object.fromEntries([...totals].sort(([a, m], [b, n]) => n - m || (a < b ? -1 : 1)));
}

export function reportText(summaries: readonly Summary[]): string {
  const percent = (rate: number): string => `${Math.round(rate * 100)}%`;
  const listed = (counts: Record<string, number>): string =>
    Object.entries(counts)
      .map(([name, count]) => `${name} ${count}`)
      .join(", ") || "none";
  const rows = summaries.map((summary) => {
    const { runs, usage, costUsd } = summary;
    return [
      labelOf(summary),
      `${summary.passed}/${runs}`,
      percent(summary.passRate),
      summary.interval.map(percent).join(" to "),
      (summary.steps / runs).toFixed(1),
      formatTokens((usage.input + usage.output) / runs),
      costUsd === null ? "unknown" : formatCost(costUsd / runs),
      formatDuration(summary.ms / runs),
    ];
  });
  const details = summaries.map(
    (summary) =>
      `${labelOf(summary)}\n  Turns ended: ${listed(summary.endings)}\n  Failed calls, of ${summary.calls}: ${listed(summary.failedCalls)}`,
  );
  const heading = ["Model", "Passed", "Rate", "95% interval", "Steps", "Tokens", "Cost", "Time"];
  return escapeControls(
    [table([heading, ...rows]), "Steps, tokens, cost and time are means for one run.", "", ...details].join("\n"),
  );
}
