// What a long session costs: log size, heap, and the time to resume and list it with the built command.
// Run `npm run build`, then `npx tsx bench/resume.ts [STEPS]`. The model is a script on loopback.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, statSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { locate } from "../src/host/place.ts";
import { createAgent, defineTool } from "../src/sdk/index.ts";

const STEPS = Number(process.argv[2] ?? 10_000);
const STEPS_A_TURN = 10;
const OUTPUT_BYTES = 3000;
/** A small window keeps the requests short while the log is made, and compacts far more often than a real one. */
const WINDOW = 32_000;
const RUNS = 5;
const CLI = resolve(import.meta.dirname, "../dist/cli.js");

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
const [model, baseUrl] = ["openai-compatible/mock", `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`];
const look = defineTool<{ step: number }>({
  name: "look",
  description: "Returns text.",
  parameters: { type: "object" },
  readOnly: true,
  run: (input) => `a line of output from step ${input.step}\n`.repeat(OUTPUT_BYTES).slice(0, OUTPUT_BYTES),
});

async function medianMs(...args: string[]): Promise<number> {
  const times: number[] = [];
  for (let run = 0; run < RUNS; run++) {
    const start = performance.now();
    const running = promisify(execFile)(process.execPath, [CLI, ...args], { cwd, env });
    running.child.stdin?.end();
    await running;
    times.push(performance.now() - start);
  }
  return Math.round(times.sort((a, b) => a - b)[RUNS >> 1] ?? 0);
}

function heapMb(): number {
  setFlagsFromString("--expose-gc");
  runInNewContext("gc")();
  return Number((process.memoryUsage().heapUsed / 1e6).toFixed(1));
}

try {
  mkdirSync(cwd);
  const turn = ["-p", "Hello.", "--model", model, "--base-url", baseUrl];
  const rows: Record<string, object> = { "new session": { turnMs: await medianMs(...turn) } };
  let resume: string | undefined;
  for (const steps of [STEPS / 4, STEPS / 2, STEPS]) {
    const options = { model, baseUrl, cwd, env, contextWindow: WINDOW, tools: [look], session: { resume } };
    const agent = await createAgent(options);
    resume = agent.sessionId;
    while (step < steps) {
      const { error } = await agent.send(`Go on from step ${step}.`).result;
      if (error) throw new Error(error);
    }
    const heap = heapMb();
    await agent.close();
    const { size } = statSync(join(locate(cwd, env).projectDir, "sessions", `${resume}.jsonl`));
    rows[`${step} steps`] = {
      turnMs: await medianMs(...turn, "--resume", resume),
      listMs: await medianMs("sessions"),
      logMb: Number((size / 1e6).toFixed(1)),
      bytesAStep: Math.round(size / step),
      heapMb: heap,
    };
  }
  console.table(rows);
} finally {
  server.close();
  server.closeAllConnections();
  rmSync(root, { recursive: true, force: true });
}
