// What undo adds to one command. Run it with `npx tsx bench/undo.ts [FILES...]`, or `npx bun bench/undo.ts`.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import type { Effect } from "../src/core/tool.ts";
import { locate, type Place } from "../src/host/place.ts";
import { openSession } from "../src/session/session.ts";
import { openJournal } from "../src/undo/journal.ts";

const BUDGET_MS: Readonly<Record<number, number>> = { 200: 5, 5000: 50, 50000: 500 };
const FILES_A_FOLDER = 20;
const ROUNDS = 15;
const COMMAND: readonly Effect[] = [{ type: "exec", target: "make", sandboxed: true }];

/** Synthetic files of 2 kB each, beside a dependency folder of 1,000. */
function fill(workspace: string, count: number): void {
  for (let index = 0; index < count + 1000; index++) {
    const group = Math.floor(index / FILES_A_FOLDER);
    const folder = join(workspace, index < count ? `src/area${group % 40}` : "node_modules", `part${group}`);
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `file${index}.ts`), `export const value = ${index};\n`.padEnd(2000, "/"));
  }
}

type Timer = { time(work: () => void): Promise<number>; close(): Promise<void> };

async function open(place: Place): Promise<Timer> {
  const session = await openSession(place, {}, { onEntry() {}, onNotice() {} });
  const journal = openJournal({ place, settings: {}, session });
  session.append({ type: "turn_start", title: "benchmark" });
  return {
    async time(work) {
      const start = performance.now();
      await journal.track("call", COMMAND, async () => work(), new AbortController().signal);
      return performance.now() - start;
    },
    close: () => journal.close().then(() => session.close()),
  };
}

async function median(timer: Timer, work: (round: number) => void): Promise<number> {
  const times: number[] = [];
  for (let round = 0; round < ROUNDS; round++) {
    await setTimeout(30); // a model's reply comes between two commands
    times.push(await timer.time(() => work(round)));
  }
  return times.sort((a, b) => a - b)[ROUNDS >> 1] ?? Number.NaN;
}

async function withLongestPause(work: () => Promise<number>): Promise<[number, number]> {
  let [last, longest] = [performance.now(), 0];
  const ticker = setInterval(() => {
    longest = Math.max(longest, performance.now() - last);
    last = performance.now();
  }, 1);
  const ms = await work().finally(() => clearInterval(ticker));
  return [ms, Math.max(longest, performance.now() - last)];
}

async function measure(count: number): Promise<Record<string, number | string>> {
  const root = mkdtempSync(join(tmpdir(), "zencode-bench-"));
  try {
    const workspace = join(root, "work");
    fill(workspace, count);
    await setTimeout(50);
    const place = locate(workspace, { HOME: join(root, "home") });
    const first = await open(place);
    const [cold, pause] = await withLongestPause(() => first.time(() => {}));
    const reading = await median(first, () => {});
    const writing = await median(first, (round) => writeFileSync(join(workspace, "edited.txt"), `${round}\n`));
    await first.close();
    const second = await open(place);
    const warm = await second.time(() => {});
    await second.close();
    const times = {
      "reads only": reading,
      "edits a file": writing,
      "first ever": cold,
      "longest pause": pause,
      "first of a later session": warm,
    };
    const rounded = Object.entries(times).map(([name, ms]) => [name, Number(ms.toFixed(1))]);
    return { files: count, budget: BUDGET_MS[count] ?? "", ...Object.fromEntries(rounded) };
  } finally {
    rmSync(root, { recursive: true, force: true });
  }
}

const counts = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(BUDGET_MS);
const rows = [];
for (const count of counts) rows.push(await measure(Number(count)));
console.log(`Milliseconds added to one command (the first two times are medians of ${ROUNDS})`);
console.table(rows);
