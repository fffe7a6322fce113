// The result of each run: how it is stored, and how many are summed up.

import { realpathSync } from "node:fs";
import { join } from "node:path";
import { entriesOf, makePrivateFolder, orNothing, readTypedFile, writeAtomic } from "../../host/files.ts";
import { sha256 } from "../../host/hash.ts";
import type { Entry } from "../../kernel/event.ts";
import { AGENT_ORIGIN, addCost, addUsage, NO_USAGE, type Usage } from "../../kernel/message.ts";
import type { TurnResult, TurnStatus } from "../../kernel/outcome.ts";
import { ConfigError } from "../../util/errors.ts";
import { formatCost, formatDuration, formatTokens } from "../../util/figures.ts";
import { objectOf, parseJson } from "../../util/json.ts";
import { table } from "../../util/words.ts";

const FORMAT = 1;
/** The normal quantile for 95%. */
const Z = 1.959964;

/** What makes two runs the same run. */
export interface RunKey {
  task: string;
  taskHash: string;
  model: string;
  agent: "zencode" | "bare";
  repeat: number;
}

export interface RunRecord extends RunKey {
  format: number;
  passed: boolean;
  /** How the agent's turn ended. The check alone decides `passed`. */
  ending: Exclude<TurnStatus, "aborted"> | "timeout";
  error?: string;
  steps: number;
  usage: Usage;
  costUsd: number | null;
  ms: number;
  calls: number;
  /** By `TOOL:CAUSE`, or `unknown_tool`. */
  failedCalls: Record<string, number>;
  checkOutput: string;
}

/** `ms` is the agent's time, without the check's. */
export type Trial = Pick<RunRecord, "passed" | "checkOutput" | "ms"> & { turn: TurnResult; entries: Entry[] };

export function nameOf({ task, taskHash, model, agent, repeat }: RunKey): string {
  const hash = sha256(JSON.stringify([task, taskHash, model, agent]));
  return `${task.slice(0, 60)}.${repeat}.${hash.slice(0, 10)}`;
}

export function recordOf(key: RunKey, { passed, checkOutput, ms, turn, entries }: Trial): RunRecord {
  const messages = entries.flatMap((entry) => (entry.type === "message" ? [entry.message] : []));
  const results = messages.filter((message) => message.role === "tool");
  const failures = results
    .filter(({ status }) => status === "error" || status === "denied")
    .map(({ name, status, fault }) => (fault === "unknown_tool" ? fault : `${name}:${fault ?? status}`));
  const { status, error, usage, costUsd } = turn;
  const steps = messages.filter((message) => message.role === "assistant" && message.origin !== AGENT_ORIGIN).length;
  const ending = status === "aborted" ? "timeout" : status;
  return {
    format: FORMAT,
    ...key,
    passed,
    ending,
    error,
    steps,
    usage,
    costUsd,
    ms,
    calls: results.length,
    failedCalls: counted(failures.map((kind) => [kind, 1])),
    checkOutput,
  };
}

/** Makes the folders that results go in, and gives their real paths. */
export function makeResultFolders(out: string): string[] {
  return ["runs", "transcripts"].map((part) => {
    makePrivateFolder(join(out, part));
    return realpathSync(join(out, part));
  });
}

/** A file for each run, so that shards can share a folder and an interruption can tear nothing. */
export function saveRun(out: string, record: RunRecord, entries: readonly Entry[]): void {
  const transcript = entries.map((entry) => `${JSON.stringify(entry)}\n`).join("");
  writeAtomic(join(out, "transcripts", `${nameOf(record)}.jsonl`), transcript);
  writeAtomic(join(out, "runs", `${nameOf(record)}.json`), `${JSON.stringify(record, null, 2)}\n`);
}

/** By name, so that a run which is in two folders counts once. */
export function runsIn(folders: readonly string[]): Map<string, RunRecord> {
  const paths = folders
    .flatMap((folder) => entriesOf(join(folder, "runs")).map(({ name }) => join(folder, "runs", name)))
    .filter((path) => path.endsWith(".json"));
  return new Map(paths.map(readRun).map((record) => [nameOf(record), record]));
}

function readRun(path: string): RunRecord {
  const record = objectOf(orNothing(() => parseJson(readTypedFile(path) ?? ""))) as Partial<RunRecord>;
  if ((record.format ?? 0) > FORMAT) throw new ConfigError(`${path} was written by a newer ZenCode.`);
  if (record.format !== FORMAT || typeof record.task !== "string" || !record.usage || !record.failedCalls) {
    throw new ConfigError(`${path} is not a result of zencode eval, or is damaged. Delete it to run that task again.`);
  }
  return record as RunRecord;
}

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
  const byLabel = new Map(records.map((record) => [labelOf(record), record]));
  return [...byLabel]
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
  return [table([heading, ...rows]), "Steps, tokens, cost and time are means for one run.", "", ...details].join("\n");
}
