import { closeSync, openSync, writeSync } from "node:fs";
import { parseArgs } from "node:util";
import { type Agent, among, ourBuilds } from "./agents.ts";
import { type Figures, median, printTable, shown } from "./figures.ts";
import { Meter } from "./meter.ts";

export const [MB, GB] = [2 ** 20, 2 ** 30];

/** Repeats the text until the file has at least `bytes`, and returns how many times that took. */
export function fillFile(path: string, text: string, bytes: number): number {
  const each = Math.ceil(MB / text.length);
  const block = Buffer.from(text.repeat(each));
  const blocks = Math.ceil(bytes / block.length);
  const file = openSync(path, "a");
  for (let count = 0; count < blocks; count++) writeSync(file, block);
  closeSync(file);
  return blocks * each;
}

/** Sets something up once, and returns what measures each build on it, as named figures. */
export type Case = () => (agent: Agent) => Promise<Figures>;

/** Runs the cases that the command line names, or else all, and prints a column for each build. */
export async function runCases(cases: Readonly<Record<string, Case>>): Promise<void> {
  const { positionals, values } = parseArgs({ allowPositionals: true, options: { only: { type: "string" } } });
  const builds = among(ourBuilds(), values.only);
  const rows: Record<string, Figures> = {};
  const loads: number[] = [];
  for (const name of positionals.length > 0 ? positionals : Object.keys(cases)) {
    console.error(name);
    const measure = cases[name]?.();
    if (!measure) throw new Error(`There is no case "${name}". There are: ${Object.keys(cases).join(", ")}.`);
    for (const agent of builds) {
      const meter = new Meter();
      const figures = await measure(agent).catch((error: unknown) => {
        console.error(`${name} failed for ${agent.name}. ${error}`);
        process.exitCode = 1;
        return { [name]: "FAILED" };
      });
      loads.push(meter.otherLoad());
      for (const [row, value] of Object.entries(figures)) rows[row] = { ...rows[row], [agent.name]: value };
    }
  }
  printTable("Case", rows);
  console.log(`\nOther load, in cores: ${shown(median(loads))} as a rule, ${shown(Math.max(...loads))} at most`);
}
