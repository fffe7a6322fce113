import { type Message, NO_USAGE, resultOf, userMessage } from "../src/core/message.ts";
import { loadAdapter } from "../src/providers/adapters.ts";
import { type Endpoint, originOf } from "../src/providers/wire.ts";

// The time from asking an adapter to its calling `fetch`, with a long synthetic history. Nothing is sent.

const STEPS = 2000;
const RUNS = 9;

function historyFor(endpoint: Endpoint): Message[] {
  const steps = Array.from({ length: STEPS }, (_, step): Message[] => {
    const input = JSON.stringify({ path: `src/file-${step}.ts`, content: "let x = 1;\n".repeat(30) });
    const call = { type: "call", id: `call_${step}`, name: "write", input } as const;
    const origin = originOf(endpoint);
    const reply = { role: "assistant", origin, parts: [call], stop: "end", usage: NO_USAGE, costUsd: null } as const;
    return [reply, resultOf(call, "ok", "A line of output.\n".repeat(30))];
  });
  return [userMessage("person", "Go."), ...steps.flat()];
}

const rows: Record<string, unknown>[] = [];
for (const protocol of ["chat", "gemini", "anthropic", "responses"] as const) {
  let sent = { at: 0, chars: 0 };
  const endpoint: Endpoint = {
    ...{ protocol, provider: "bench", model: "bench", baseUrl: "http://model.invalid", apiKey: undefined, headers: {} },
    ...{ thinking: undefined, maxOutput: undefined, reasons: undefined, seesImages: true },
    async fetch(_url, init) {
      sent = { at: performance.now(), chars: String(init?.body).length };
      return new Response("", { status: 400 });
    },
  };
  const adapter = await loadAdapter(endpoint);
  const request = { system: "", tools: [], messages: historyFor(endpoint), cacheKey: "", readBlob: () => Buffer.of() };
  const times: number[] = [];
  for (let run = 0; run <= RUNS; run++) {
    const start = performance.now();
    await adapter(request, { signal: new AbortController().signal, emit() {}, alive() {} }).catch(() => {});
    if (sent.at < start) throw new Error(`The ${protocol} adapter made no request.`);
    times.push(Math.round(sent.at - start));
  }
  const [first, ...later] = times;
  const median = later.sort((a, b) => a - b)[Math.floor(RUNS / 2)];
  rows.push({ protocol, steps: STEPS, kB: Math.round(sent.chars / 1000), "first ms": first, "later ms": median });
}
console.table(rows);
