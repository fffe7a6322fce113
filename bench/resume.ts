// What a long session costs: the size of its log, and the time to resume and list it with the built command.
// Run `npm run build`, then `npx tsx bench/resume.ts [STEPS]`. The model is a script on loopback.
// The agent itself makes the first 400 steps. The long session repeats their entries, compactions included.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, statSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import type { LogRecord } from "../src/core/event.ts";
import { userMessage } from "../src/core/message.ts";
import { locate } from "../src/host/place.ts";
import { createAgent, defineTool } from "../src/sdk/index.ts";
import { logPath } from "../src/session/ids.ts";
import { openSession, readSession } from "../src/session/session.ts";

const STEPS = Number(process.argv[2] ?? 10_000);
const REAL_STEPS = 400;
const STEPS_A_TURN = 10;
const OUTPUT_BYTES = 3000;
/** A small window keeps the requests short while the log is made, and compacts far more often than a real one. */
const WINDOW = 32_000;
const RUNS = 5;
const CLI = resolve(import.meta.dirname, "../dist/cli.js");
const QUIET = { onEntry(): void {}, onNotice(): void {} };
/** Stands for all earlier work, so that each repeat starts from one message and its compactions name the right ones. */
const EARLIER = "Earlier work.";

let step = 0;
const server = createServer(async (request, response) => {
  const body = Buffer.concat(await request.toArray()).toString();
  if (request.method !== "POST") return response.writeHead(404).end();
  const call = { index: 0, id: `c${step}`, function: { name: "look", arguments: JSON.stringify({ step }) } };
  const calls = body.includes('"name":"look","description"') && ++step % STEPS_A_TURN !== 0;
  const choice = { index: 0, delta: calls ? { tool_calls: [call] } : { content: "Done." }, finish_reason: "stop" };
  const usage = { prompt_tokens: Math.ceil(body.length / 4), completion_tokens: 10 };
  response.writeHead(200, { "content-type": "text/event-stream" });
  return response.end(`data: ${JSON.stringify({ choices: [choice], usage })}\n\ndata: [DONE]\n\n`);
});
await once(server.listen(0, "127.0.0.1"), "listening");

const root = mkdtempSync(join(tmpdir(), "zencode-bench-"));
const [cwd, env] = [join(root, "work"), { HOME: root }];
mkdirSync(cwd);
const place = locate(cwd, env);
const [model, baseUrl] = ["openai-compatible/mock", `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`];
const look = defineTool<{ step: number }>({
  name: "look",
  description: "Returns text.",
  parameters: { type: "object" },
  readOnly: true,
  run: (input) => `a line of output from step ${input.step}\n`.repeat(OUTPUT_BYTES).slice(0, OUTPUT_BYTES),
});

/** The medians of wall time, and of user and system time together. */
async function timed(...args: string[]): Promise<{ ms: number; cpuMs: number }> {
  const runs: number[][] = [];
  for (let run = 0; run < RUNS; run++) {
    const script = ["-c", 'TIMEFORMAT="%3R %3U %3S"; time "$@" </dev/null', "-", process.execPath, CLI, ...args];
    const { stderr } = await promisify(execFile)("/bin/bash", ["--norc", ...script], { cwd, env });
    const [real = 0, user = 0, system = 0] = stderr.trim().split(/\s/).slice(-3).map(Number);
    runs.push([real, user + system]);
  }
  const median = (at: number): number =>
    Math.round((runs.map((run) => run[at] ?? 0).sort((a, b) => a - b)[RUNS >> 1] ?? 0) * 1000);
  return { ms: median(0), cpuMs: median(1) };
}

function sizeOf(id: string, steps: number): object {
  const { size } = statSync(logPath(place.projectDir, "sessions", id));
  return { logMb: Number((size / 1e6).toFixed(1)), bytesAStep: Math.round(size / steps) };
}

const rows: Record<string, object> = {};

async function workedSession(): Promise<string> {
  const seed = await openSession(place, {}, QUIET);
  seed.append({ type: "message", message: userMessage("agent", EARLIER) });
  seed.close();
  const session = { resume: seed.id };
  const agent = await createAgent({ model, baseUrl, cwd, env, contextWindow: WINDOW, tools: [look], session });
  for (const steps of [REAL_STEPS / 4, REAL_STEPS / 2, REAL_STEPS]) {
    while (step < steps) {
      const { error } = await agent.send(`Go on from step ${step}.`).result;
      if (error) throw new Error(error);
    }
    rows[`${steps} steps`] = sizeOf(seed.id, steps);
  }
  await agent.close();
  return seed.id;
}

async function repeated(id: string, times: number): Promise<string> {
  const [seed, ...records] = [...readSession(place, id).entries()].map(
    ({ turn: _turn, at: _at, ...record }): LogRecord => record,
  );
  const session = await openSession(place, {}, QUIET);
  if (seed) session.append(seed);
  for (let time = 0; time < times; time++) {
    const upTo = session.messages().length;
    session.append({ type: "compaction", method: "summary", upTo, summary: EARLIER, tokensBefore: 0, tokensAfter: 0 });
    for (const record of records) session.append(record);
  }
  session.close();
  return session.id;
}

try {
  const worked = await workedSession();
  const turn = ["-p", "Hello.", "--model", model, "--base-url", baseUrl];
  rows["a turn in a new session"] = await timed(...turn);
  const times = Math.ceil(STEPS / REAL_STEPS);
  const [id, steps] = [await repeated(worked, times), times * REAL_STEPS];
  rows[`a turn after ${steps} steps`] = { ...sizeOf(id, steps), ...(await timed(...turn, "--resume", id)) };
  rows["zencode sessions"] = await timed("sessions");
  console.table(rows);
} finally {
  server.close();
  server.closeAllConnections();
  rmSync(root, { recursive: true, force: true });
}
