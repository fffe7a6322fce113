// What undo adds to one command, in workspaces of the sizes given, or else of those that have a budget.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { openJournal } from "../src/features/undo/journal.ts";
import { locate, type Paths } from "../src/host/paths.ts";
import { openSession } from "../src/kernel/session/session.ts";
import type { Effect } from "../src/kernel/tool.ts";
import { type Figures, insist, median, printTable } from "./support/figures.ts";
import { modules, newStage, put } from "./support/stage.ts";

const BUDGET_MS: Readonly<Record<string, number>> = { 200: 5, 5000: 50, 50000: 500 };
const FILE_BYTES = 2000;
const DEPENDENCY_FILES = 1000;
const ROUNDS = 50;
const COMMAND: readonly Effect[] = [{ type: "exec", target: "make", sandboxed: true }];

type Timer = { time(work?: () => void): Promise<number>; changed(): string[]; close(): Promise<void> };

async function open(paths: Paths): Promise<Timer> {
  const session = await openSession(paths, {}, { onEntry() {}, onNotice() {} });
  const journal = openJournal({ paths, settings: {}, session });
  session.append({ type: "turn_start", title: "benchmark" });
  return {
    async time(work) {
      await pause(30); // a model's reply comes before each command
      const { signal } = new AbortController();
      const timedWork = async (): Promise<number> => {
        const start = performance.now();
        work?.();
        return performance.now() - start;
      };
      const start = performance.now();
      const ownTime = await journal.track("call", COMMAND, timedWork, signal);
      return performance.now() - start - ownTime;
    },
    changed: () => journal.changedFiles(session.turn()),
    close: () => journal.close().then(() => session.close()),
  };
}

async function medianTime(timer: Timer, work?: (round: number) => void): Promise<number> {
  const times: number[] = [];
  for (let round = 0; round < ROUNDS; round++) times.push(await timer.time(() => work?.(round)));
  return median(times);
}

async function measure(count: string): Promise<Figures> {
  const { cwd, env } = newStage(modules(Number(count), FILE_BYTES));
  put(join(cwd, "node_modules"), modules(DEPENDENCY_FILES, FILE_BYTES));
  const paths = locate(cwd, env);
  const first = await open(paths);
  const cold = await first.time();
  const reading = await medianTime(first);
  const writing = await medianTime(first, (round) => writeFileSync(join(cwd, "edited.txt"), `${round}\n`));
  insist(first.changed().join() === "edited.txt", "The edit was not recorded.");
  await first.close();
  const second = await open(paths);
  const warm = await second.time();
  await second.close();
  return {
    "Budget, ms": BUDGET_MS[count] ?? "",
    "Changes nothing": reading,
    "Edits a file": writing,
    "First ever": cold,
    "First of a later session": warm,
  };
}

const rows: Record<string, Figures> = {};
for (const count of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(BUDGET_MS)) {
  rows[count] = await measure(count);
}
printTable(`Files, on ${process.versions.bun ? "Bun" : `Node ${process.versions.node}`}`, rows);
