import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { type Agent, type Launch, launchOf } from "./agents.ts";
import { insist } from "./figures.ts";
import { Meter } from "./meter.ts";
import { type ModelOptions, startModel } from "./model.ts";
import { type Body, type Call, newsIn } from "./protocols.ts";
import type { Stage } from "./stage.ts";

const SAMPLE_MS = 50;
/** Among hundreds of processes a sample is slow, and must not take the machine from them. */
const SAMPLING_SHARE = 0.1;
const PATIENCE_MS = 600_000;
const LAST_WORDS = "That was all.";

export interface Run {
  status: number | null;
  output: string;
  startedAt: number;
  ms: number;
  cpuMs: number;
  peakMb: number;
  otherLoad: number;
}

export interface RunOptions {
  /** A file to read as standard input. */
  input?: string;
  /** It is killed when it holds more. */
  capMb?: number;
}

export async function run(launch: Launch, options: RunOptions = {}, meter = new Meter()): Promise<Run> {
  const {
    command: [program = "", ...args],
    cwd,
    env,
  } = launch;
  const input = openSync(options.input ?? "/dev/null", "r");
  const startedAt = performance.now();
  const child = spawn(program, args, { cwd, env, stdio: [input, "pipe", "pipe"], timeout: PATIENCE_MS });
  closeSync(input);
  const printed = Promise.all([child.stdout?.toArray(), child.stderr?.toArray()]);
  let sampler = setTimeout(function sample(): void {
    const start = performance.now();
    if (meter.residentMb() > (options.capMb ?? Infinity)) void meter.killAll();
    sampler = setTimeout(sample, Math.max(SAMPLE_MS, (performance.now() - start) / SAMPLING_SHARE));
  }, SAMPLE_MS);
  const [status] = await once(child, "exit").finally(() => clearTimeout(sampler));
  const costs = { ms: performance.now() - startedAt, cpuMs: meter.cpuMs(), otherLoad: meter.otherLoad() };
  await meter.killAll();
  return { status, output: (await printed).flat().join(""), startedAt, peakMb: meter.peakMb, ...costs };
}

/** A call for the model to make, and the texts that its result must hold. */
export type Step = { call: Call; expect: readonly string[] };

export interface TurnOptions extends RunOptions, ModelOptions {
  prompt?: string;
  args?: string[];
  onRequest?(body: Body, bytes: Buffer): void;
}

export interface Turn extends Run {
  firstRequestMs: number;
  /** From each reply being sent to the whole of the next request having come. */
  stepMs: number[];
}

/** One headless turn of these steps. It throws unless each had its result, and the agent then ended well. */
export async function turn(
  agent: Agent,
  stage: Stage,
  steps: readonly Step[],
  options: TurnOptions = {},
): Promise<Turn> {
  const meter = new Meter();
  let done = 0;
  let wrong: string | undefined;
  const model = await startModel((body, bytes) => {
    meter.residentMb();
    options.onRequest?.(body, bytes);
    const news = newsIn(body);
    const lacking = steps[done - 1]?.expect.find((text) => !news.includes(text));
    if (lacking) wrong ??= `Step ${done} lacks "${lacking}": ${news.slice(0, 500)}`;
    return (!wrong && steps[done++]?.call) || LAST_WORDS;
  }, options);
  const launch = launchOf(agent, stage, model.url, [agent.headless, options.prompt ?? "Go ahead."], options.args);
  const result = await run(launch, options, meter).finally(model.close);
  const { times } = model;
  const endedWell = result.status === 0 && result.output.includes(LAST_WORDS) && times.length === steps.length + 1;
  const account = `Exit ${result.status} after ${times.length} requests, at ${Math.round(result.peakMb)} MB`;
  insist(!wrong && endedWell, `${agent.name}: ${wrong ?? `${account}: ${result.output.slice(-500)}`}`);
  return {
    ...result,
    firstRequestMs: (times[0]?.asked ?? Number.NaN) - result.startedAt,
    stepMs: times.slice(1).map(({ asked }, at) => asked - (times[at]?.answered ?? Number.NaN)),
  };
}
