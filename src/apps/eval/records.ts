import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { makePrivateFolder, writeAtomic } from "../../host/files.ts";
import type { Entry } from "../../kernel/event.ts";
import type { Usage } from "../../kernel/message.ts";
import type { TurnStatus } from "../../kernel/outcome.ts";
import { ConfigError } from "../../util/errors.ts";
import type { TrialResult } from "./trial.ts";

const FORMAT = 1;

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

export function nameOf({ task, taskHash, model, agent, repeat }: RunKey): string {
  const hash = createHash("sha256")
    .update(JSON.stringify([task, taskHash, model, agent]))
    .digest("hex");
  return `${task.slice(0, 60)}.${repeat}.${hash.slice(0, 10)}`;
}

export function recordOf(key: RunKey, { passed, checkOutput, ms, turn, entries }: TrialResult): RunRecord {
  const messages = entries.flatMap((entry) => (entry.type === "message" ? [entry.message] : []));
  const results = messages.filter((message) => message.role === "tool");
  const failedCalls: Record<string, number> = {};
  for (const { name, status, fault } of results.filter(({ status }) => status === "error" || status === "denied")) {
    const kind = fault === "unknown_tool" ? fault : `${name}:${fault ?? status}`;
    failedCalls[kind] = (failedCalls[kind] ?? 0) + 1;
  }
  const { status, error, usage, costUsd } = turn;
  const steps = messages.filter(({ role }) => role === "assistant").length;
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
    failedCalls,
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
    .map((folder) => join(folder, "runs"))
    .filter((folder) => existsSync(folder))
    .flatMap((folder) =>
      readdirSync(folder)
        .filter((name) => name.endsWith(".json"))
        .map((name) => join(folder, name)),
    );
  return new Map(paths.map(readRun).map((record) => [nameOf(record), record]));
}

function readRun(path: string): RunRecord {
  let record: Partial<RunRecord> | null;
  try {
    record = JSON.parse(readFileSync(path, "utf8")) as Partial<RunRecord> | null;
  } catch {
    record = null;
  }
  if ((record?.format ?? 0) > FORMAT) throw new ConfigError(`${path} was written by a newer ZenCode.`);
  if (record?.format !== FORMAT || typeof record.task !== "string" || !record.usage || !record.failedCalls) {
    throw new ConfigError(`${path} is not a result of zencode eval, or is damaged. Delete it to run that task again.`);
  }
  return record as RunRecord;
}
