// Idle CPU, keystroke latency and memory as a session grows to 2,000 turns, each of which reads a file of 50 KB.
import { setTimeout as pause } from "node:timers/promises";
import { KEY } from "../tests/support/terminal.ts";
import { type Case, runCases } from "./support/cases.ts";
import { type Figures, median } from "./support/figures.ts";
import { answerMs, type Sitting, sit } from "./support/interactive.ts";
import type { Script } from "./support/model.ts";
import { newsIn } from "./support/protocols.ts";
import { endsOf, modulePath, modules, newStage } from "./support/stage.ts";

const TURNS = 2000;
const STRETCH = 500;
const KEYSTROKES = 41;
const IDLE_MS = 5000;
/** The runtime collects once more, some seconds after its last work. */
const SETTLE_MS = 12_000;

async function measure(when: string, { terminal, meter }: Sitting): Promise<Figures> {
  const latencies: number[] = [];
  for (let typed = 1; typed <= KEYSTROKES; typed++) {
    latencies.push(await answerMs(terminal, "x", () => terminal.caretColumn() === 2 + typed));
  }
  terminal.type(KEY.ctrl("u"));
  await pause(2000); // for the runtime to finish collecting
  const before = meter.cpuMs();
  await pause(IDLE_MS);
  return {
    [`${when}: keystroke, ms`]: median(latencies),
    [`${when}: CPU ms in ${IDLE_MS / 1000} idle seconds`]: meter.cpuMs() - before,
    [`${when}: MB`]: meter.residentMb(),
  };
}

const turns: Case = () => (agent) => {
  let turn = 0;
  const script: Script = (body) =>
    newsIn(body).includes(endsOf(0)[0]) ? `That was **turn ${turn}**.` : agent.read(modulePath(0));
  const options = { script, args: ["--context-window=128000"], tokens: (bytes: number) => bytes >> 2 };
  return sit(agent, newStage(modules(1, 50_000)), options, async (sitting) => {
    const { terminal, meter } = sitting;
    await terminal.see("% context");
    const figures = await measure("At the start", sitting);
    // Memory rises and falls between collections, so one reading says little.
    const readings: number[] = [];
    for (turn = 1; turn <= TURNS; turn++) {
      // A key after Enter says at once that this is no paste.
      terminal.type(`Turn ${turn}`, KEY.enter, KEY.ctrl("e"));
      await terminal.until(() => new RegExp(`turn ${turn}\\.\\n\\n─ Done`).test(terminal.screen()));
      readings.push(meter.residentMb());
      if (turn % STRETCH === 0) figures[`Up to turn ${turn}: highest MB`] = Math.max(...readings.splice(0));
    }
    return { ...figures, ...(await measure("After 2,000 turns", sitting)) };
  });
};

/** A server that the model starts as a job, or that a command leaves behind with its output sent elsewhere. */
const job: Case = () => async (agent) => {
  const server = `node -e "require('http').createServer().listen(0, '127.0.0.1')"`;
  const figures: Figures = {};
  for (const [name, mode, command] of [
    ["a job in the sandbox", "auto", `${server} &`],
    ["a silent job outside it", "yolo", `${server} >/dev/null 2>&1 &`],
  ] as const) {
    const script: Script = (body) => (newsIn(body).includes("is job 1") ? "It runs." : agent.shell(command));
    await sit(agent, newStage(modules(1, 100)), { script, args: [`--mode=${mode}`] }, async ({ terminal, meter }) => {
      await terminal.see("% context");
      await terminal.enter("Serve it");
      await terminal.see(/─ Done[\s\S]*1 job/);
      await pause(SETTLE_MS);
      const before = meter.cpuMs();
      await pause(2 * IDLE_MS);
      figures[`With ${name}: CPU ms in ${(2 * IDLE_MS) / 1000} idle seconds`] = meter.cpuMs() - before;
    });
  }
  return figures;
};

await runCases({ turns, job });
