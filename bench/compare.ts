// ZenCode's builds beside whichever other agents are installed. Options: --rounds N, --only with names to keep, and
// --headless to leave out the terminal.
import { execFileSync } from "node:child_process";
import { parseArgs } from "node:util";
import { type Agent, among, launchOf, ourBuilds, peers } from "./support/agents.ts";
import { type Figures, median, printTable, shown } from "./support/figures.ts";
import { run } from "./support/headless.ts";
import { modules, newStage, type Stage } from "./support/stage.ts";
import {
  FILE_BYTES,
  FILES,
  idle,
  oneReply,
  prompt,
  ROWS,
  readingCommands,
  reads,
  type Sample,
  type Workload,
  writingCommands,
} from "./workloads.ts";

type Row = keyof typeof ROWS;
type Entrant = { agent: Agent; stage: Stage; samples: Sample[] };

/** The most that each build may cost, as a share of the best other agent's figure. */
const TARGETS: Partial<Record<Row, [binary: number, npm: number]>> = {
  firstRequest: [0.2, 0.7],
  replyMb: [0.26, 0.45],
  readsCpu: [0.14, 0.3],
  readsMb: [0.4, 0.65],
  shellRead: [0.5, 0.7],
  shellWrite: [0.9, 1.1],
  prompt: [0.33, 1],
  idleMb: [0.5, 1],
};
const MOST_PROMPT_BYTES = 7500;
const MOST_INSTALLED_MB = 25;

const { values } = parseArgs({
  options: { rounds: { type: "string", default: "3" }, only: { type: "string" }, headless: { type: "boolean" } },
});
const rounds = Number(values.rounds);

function enter(agents: Agent[]): Entrant[] {
  return among(agents, values.only).map((agent) => ({
    agent,
    stage: newStage(modules(FILES, FILE_BYTES)),
    samples: [],
  }));
}
const [ours, others] = [enter(ourBuilds()), enter(peers())];
const all = [...ours, ...others];

/** Agents take turns, so that a busy spell falls on all of them. */
async function measure(title: string, workload: Workload, times: number): Promise<void> {
  console.error(`${title} × ${times}`);
  for (let time = 0; time < times; time++) {
    for (const { agent, stage, samples } of all) {
      try {
        samples.push(await workload(agent, stage));
      } catch (error) {
        console.error(`${title} failed for ${agent.name}. ${error}`);
        process.exitCode = 1;
      }
    }
  }
}

function figure({ samples }: Entrant, row: Row): number {
  const taken = samples.flatMap((sample) => sample[row] ?? []);
  return row === "breaks" ? taken.reduce((sum, count) => sum + count, 0) : median(taken);
}

function verdict(value: number, most: number): string {
  return Number.isFinite(most) ? `${shown(value)} (${value <= most ? "met" : "MISSED"})` : "";
}

function verdictsFor(entrant: Entrant): Figures {
  const isBinary = entrant.agent.name === "binary";
  const ratios = (Object.entries(TARGETS) as [Row, [number, number]][]).map(([row, [binary, npm]]) => {
    const best = Math.min(...others.map((rival) => figure(rival, row)));
    return [ROWS[row], Number.isFinite(best) ? verdict(figure(entrant, row) / best, isBinary ? binary : npm) : ""];
  });
  // npm installs these beside the files of the package.
  const paths = ["dist", "config.schema.json", "node_modules/@vscode"];
  const bytes = execFileSync("du", ["-sbcD", ...paths], { encoding: "utf8" }).match(/(\d+)\s+total/)?.[1];
  if (figure(entrant, "breaks") > 0) process.exitCode = 1;
  return {
    ...Object.fromEntries(ratios),
    [ROWS.promptBytes]: verdict(figure(entrant, "promptBytes"), MOST_PROMPT_BYTES),
    [ROWS.breaks]: verdict(figure(entrant, "breaks"), 0),
    "Installed, MB": isBinary ? "" : verdict(Number(bytes) / 2 ** 20, MOST_INSTALLED_MB),
  };
}

async function figuresOf(entrant: Entrant): Promise<Figures> {
  const { agent, stage } = entrant;
  const { output } = await run({ ...launchOf(agent, stage, "", []), command: [...agent.command, "--version"] });
  const measured = (Object.keys(ROWS) as Row[]).filter((row) => entrant.samples.some((sample) => row in sample));
  const rows = measured.map((row) => [ROWS[row], figure(entrant, row)]);
  return { Version: output.match(/\d+\.\d+\.\d+/)?.[0] ?? "", ...Object.fromEntries(rows) };
}

async function printColumns(
  corner: string,
  entrants: Entrant[],
  of: (entrant: Entrant) => Figures | Promise<Figures>,
): Promise<void> {
  const rows: Record<string, Figures> = {};
  for (const entrant of entrants) {
    for (const [row, value] of Object.entries(await of(entrant))) {
      rows[row] = { ...rows[row], [entrant.agent.name]: value };
    }
  }
  printTable(corner, rows);
}

// The first runs set up each home and fill the caches, so they do not count.
await measure("Warming up", oneReply, 1);
if (!values.headless) await measure("Warming up the prompt", prompt, 1);
for (const { samples } of all) samples.length = 0;
await measure("One reply", oneReply, rounds * 3);
if (!values.headless) {
  await measure("Prompt", prompt, rounds * 2);
  await measure("Idle", idle, 1);
}
await measure("Commands that read", readingCommands, rounds);
await measure("Commands that write", writingCommands, rounds);
// Last, since its requests swell this process, which then takes longer to start another.
await measure("Reads", reads, rounds);
await printColumns("Median", all, figuresOf);
await printColumns("Target: ours ÷ the best other", ours, verdictsFor);
