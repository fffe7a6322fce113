// What undo adds to one command, in workspaces of the sizes given, or else of those that have a budget.
// The size `git` stands for what watching a large repository adds.
import { execFileSync } from "node:child_process";
import { renameSync, writeFileSync } from "node:fs";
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
const GIT = { refs: 5000, objects: 100_000, loose: 2000, budgetMs: 5 };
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

/** The same workspace is timed with its repository and without it. */
async function measureGit(): Promise<Figures> {
  const { cwd, env } = newStage(modules(200, FILE_BYTES));
  const git = (args: string[], input = ""): string => execFileSync("git", args, { cwd, env, input, encoding: "utf8" });
  const lines = (count: number, line: (index: number) => string): string =>
    Array.from({ length: count }, (_, index) => line(index)).join("");
  const blob = (text: string): string => `blob\ndata ${text.length}\n${text}\n`;
  git(
    ["fast-import", "--quiet"],
    lines(GIT.objects - GIT.loose, (index) => blob(`packed ${index}`)),
  );
  git(
    ["-c", `fastimport.unpackLimit=${GIT.objects}`, "fast-import", "--quiet"],
    lines(GIT.loose, (index) => blob(`loose ${index}`)),
  );
  git(
    ["update-ref", "--stdin"],
    lines(GIT.refs, (index) => `create refs/heads/team${index % 50}/topic${index} HEAD\n`),
  );
  async function time(): Promise<[first: number, later: number]> {
    const timer = await open(locate(cwd, env));
    const times: [number, number] = [await timer.time(), await medianTime(timer)];
    await timer.close();
    return times;
  }
  const [first, watched] = await time();
  renameSync(join(cwd, ".git"), join(cwd, "../git"));
  const [, unwatched] = await time();
  return {
    "Budget, ms": GIT.budgetMs,
    "With git": watched,
    Without: unwatched,
    Added: watched - unwatched,
    "First ever": first,
  };
}

const runtime = process.versions.bun ? "Bun" : `Node ${process.versions.node}`;
const sizes = process.argv.length > 2 ? process.argv.slice(2) : [...Object.keys(BUDGET_MS), "git"];
const rows: Record<string, Figures> = {};
for (const count of sizes.filter((size) => size !== "git")) rows[count] = await measure(count);
if (Object.keys(rows).length > 0) printTable(`Files, on ${runtime}`, rows);
if (sizes.includes("git"))
  printTable(`Watching git, on ${runtime}`, { "5,000 refs, 100,000 objects": await measureGit() });
