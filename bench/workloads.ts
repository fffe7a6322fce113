import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import type { Agent } from "./support/agents.ts";
import { median } from "./support/figures.ts";
import { type Step, type Turn, turn } from "./support/headless.ts";
import { sit } from "./support/interactive.ts";
import { cachedPartsOf, sameToCache, systemOf, toolsOf } from "./support/protocols.ts";
import { endsOf, modulePath, type Stage } from "./support/stage.ts";

export const FILES = 200;
export const FILE_BYTES = 4096;
const COMMANDS = 50;
const SETTLE_MS = 5000;

export const ROWS = {
  firstRequest: "Start to first request, ms",
  replyMs: "One reply, ms",
  replyMb: "One reply, peak MB",
  readStep: "One read step, ms",
  readsCpu: "200 reads, CPU ms",
  readsMb: "200 reads, peak MB",
  shellRead: "A shell step that only reads, ms",
  shellWrite: "A shell step that writes, ms",
  prompt: "Prompt visible, ms",
  typing: "Typing shown, ms",
  idleMb: "Idle, MB",
  promptBytes: "System prompt and tool schemas, bytes",
  breaks: "Requests that broke the prefix",
  otherLoad: "Other load, cores",
} as const;

export type Sample = Partial<Record<keyof typeof ROWS, number>>;
export type Workload = (agent: Agent, stage: Stage) => Promise<Sample>;

export const oneReply: Workload = async (agent, stage) => {
  let promptBytes = 0;
  const { firstRequestMs, ms, peakMb } = await turn(agent, stage, [], {
    onRequest(body) {
      promptBytes = Buffer.byteLength(systemOf(body) + JSON.stringify(toolsOf(body)));
    },
  });
  return { firstRequest: firstRequestMs, replyMs: ms, replyMb: peakMb, promptBytes };
};

/** The requests are compared afterwards, so as not to compete with the agent. */
async function withBreaks(agent: Agent, stage: Stage, steps: readonly Step[]): Promise<Turn & { breaks: number }> {
  const requests: Buffer[] = [];
  const result = await turn(agent, stage, steps, { onRequest: (_, bytes) => requests.push(bytes) });
  let [before, breaks]: [unknown[], number] = [[], 0];
  for (const request of requests) {
    const parts = cachedPartsOf(JSON.parse(request.toString()));
    if (before.some((part, at) => !sameToCache(part, parts[at]))) breaks++;
    before = parts;
  }
  return { ...result, breaks };
}

export const reads: Workload = async (agent, stage) => {
  const steps = Array.from({ length: FILES }, (_, at) => ({
    call: agent.read(join(stage.cwd, modulePath(at))),
    expect: endsOf(at),
  }));
  const { stepMs, cpuMs, peakMb, breaks, otherLoad } = await withBreaks(agent, stage, steps);
  return { readStep: median(stepMs), readsCpu: cpuMs, readsMb: peakMb, breaks, otherLoad };
};

function commands(row: "shellRead" | "shellWrite", ending: string): Workload {
  return async (agent, stage) => {
    // Only a shell that ran the command can have joined the two words.
    const steps = Array.from({ length: COMMANDS }, (_, at) => ({
      call: agent.shell(`printf %s- step ${at}${ending}`),
      expect: [`step-${at}-`],
    }));
    const { stepMs, breaks, otherLoad } = await withBreaks(agent, stage, steps);
    return { [row]: median(stepMs), breaks, otherLoad };
  };
}

export const readingCommands = commands("shellRead", "");
export const writingCommands = commands("shellWrite", " | tee step.txt");

function opening(settleMs: number): Workload {
  return (agent, stage) =>
    sit(agent, stage, {}, async ({ terminal, meter, promptMs, elapsedMs }) => {
      terminal.type("qxj");
      await terminal.see("qxj");
      const sample = { prompt: promptMs, typing: elapsedMs() };
      await pause(settleMs);
      return settleMs > 0 ? { ...sample, idleMb: meter.residentMb() } : sample;
    });
}

export const prompt = opening(0);
export const idle = opening(SETTLE_MS);
