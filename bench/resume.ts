// A session of 10,000 real steps: how its log grows, and how long each build takes to go on with it and to list it.
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { launchOf, ourBuilds } from "./support/agents.ts";
import { type Figures, insist, median, printTable } from "./support/figures.ts";
import { run, turn } from "./support/headless.ts";
import { endsOf, modulePath, modules, newStage } from "./support/stage.ts";

const TURNS = 10;
const STEPS_A_TURN = 1000;
const FILE_BYTES = 3000;
const RUNS = 5;
/** A small window keeps the requests short while the log is made, and compacts far more often than a real one. */
const WINDOW = "--context-window=32000";

const stage = newStage(modules(STEPS_A_TURN, FILE_BYTES));
const builds = ourBuilds();
const [maker] = builds;
insist(maker, "There is no build.");

function logBytes(): number {
  const logs = readdirSync(stage.home, { recursive: true, encoding: "utf8" }).filter((path) => path.endsWith(".jsonl"));
  return Math.max(...logs.map((path) => statSync(join(stage.home, path)).size));
}

async function medianOf(measure: () => Promise<number>): Promise<number> {
  const values: number[] = [];
  while (values.length < RUNS) values.push(await measure());
  return median(values);
}

const sizes: Record<string, Figures> = {};
const reads = Array.from({ length: STEPS_A_TURN }, (_, at) => ({
  call: maker.read(modulePath(at)),
  expect: endsOf(at),
}));
for (let done = 1; done <= TURNS; done++) {
  await turn(maker, stage, reads, {
    args: done > 1 ? [WINDOW, "--continue"] : [WINDOW],
    tokens: (bytes) => bytes >> 2,
  });
  const steps = done * STEPS_A_TURN;
  if (TURNS % done === 0) sizes[steps] = { "Log, MB": logBytes() / 2 ** 20, "Bytes a step": logBytes() / steps };
}
printTable("Steps", sizes);

const times: Record<string, Figures> = {};
for (const agent of builds) {
  const list = { ...launchOf(agent, stage, "", []), command: [...agent.command, "sessions"] };
  let peakMb = 0;
  times[agent.name] = {
    "Resume to first request, ms": await medianOf(async () => {
      let remembers = false;
      const resumed = await turn(agent, stage, [], {
        args: [WINDOW, "--continue"],
        onRequest(_, bytes) {
          remembers = bytes.includes(endsOf(STEPS_A_TURN - 1)[1]);
        },
      });
      insist(remembers, "The resumed session lacks its last step.");
      peakMb = Math.max(peakMb, resumed.peakMb);
      return resumed.firstRequestMs;
    }),
    "Peak MB": peakMb,
    "zencode sessions, ms": await medianOf(async () => {
      const { output, ms } = await run(list);
      insist(output.includes("Go ahead."), `The session was not listed: ${output}`);
      return ms;
    }),
  };
}
printTable("Build", times);
