import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { onTestFinished } from "vitest";

export type ScriptedCall = { name: string; args: unknown; id?: string };

/** A string is a plain answer. A call's `args` are sent as they are when they are a string. */
export type ScriptedReply =
  | string
  | {
      text?: string;
      reasoning?: string;
      calls?: ScriptedCall[];
      finish?: "stop" | "length";
      usage?: { input?: number; output?: number; cached?: number };
      /** Sends the text and then neither finishes nor closes. */
      hang?: boolean;
      /** Takes over the response, for errors and odd streams. */
      raw?: (response: ServerResponse) => unknown;
    };

export type SeenRequest = {
  index: number;
  path: string;
  headers: Record<string, unknown>;
  raw: string;
  body: ReturnType<typeof JSON.parse>;
  system: string;
  toolNames: string[];
  /** The text of each user message and each tool result, in order. */
  prompts: string[];
  results: string[];
};

type Responder = (request: SeenRequest) => ScriptedReply | Promise<ScriptedReply>;
/** A list gives one reply a request, and then "Done.". */
export type Script = Responder | (ScriptedReply | Responder)[];

export const call = (name: string, args: unknown = {}) => ({ calls: [{ name, args }] });
export const bash = (command: string, more = {}) => call("bash", { command, ...more });
/** Several calls in one reply. */
export const together = (...replies: { calls: ScriptedCall[] }[]) => ({ calls: replies.flatMap(({ calls }) => calls) });

/** A scripted model on loopback that stops when the test ends. */
export async function startModel(script: Script) {
  const requests: SeenRequest[] = [];
  const server = createServer(async (incoming, response) => {
    const raw = Buffer.concat(await incoming.toArray()).toString();
    if (incoming.method !== "POST") return response.writeHead(404).end();
    const body = JSON.parse(raw);
    const texts = (role) => body.messages.filter((message) => message.role === role).map(({ content }) => content);
    const request = {
      ...{ index: requests.length, path: incoming.url ?? "", headers: incoming.headers, raw, body },
      ...{ system: texts("system").join("\n"), prompts: texts("user"), results: texts("tool") },
      toolNames: (body.tools ?? []).map((tool) => tool.function.name),
    };
    requests.push(request);
    const step = Array.isArray(script) ? (script[request.index] ?? "Done.") : script;
    const given = typeof step === "function" ? await step(request) : step;
    const reply = typeof given === "string" ? { text: given } : given;
    if (reply.raw) return reply.raw(response);

    response.writeHead(200, { "content-type": "text/event-stream" });
    const send = (chunk) => response.write(`data: ${JSON.stringify(chunk)}\n\n`);
    const delta = (delta, finish_reason = null) => send({ choices: [{ index: 0, delta, finish_reason }] });
    if (reply.reasoning) delta({ reasoning_content: reply.reasoning });
    for (const content of reply.text?.match(/.{1,16}/gsu) ?? []) delta({ content });
    if (reply.hang) return;
    for (const [index, { name, args, id = `call_${request.index}_${index}` }] of (reply.calls ?? []).entries()) {
      const input = typeof args === "string" ? args : JSON.stringify(args);
      delta({ tool_calls: [{ index, id, type: "function", function: { name, arguments: input } }] });
    }
    delta({}, reply.finish ?? (reply.calls ? "tool_calls" : "stop"));
    const { input = Math.ceil(raw.length / 4), output = 10, cached = 0 } = reply.usage ?? {};
    send({
      choices: [],
      usage: { prompt_tokens: input, completion_tokens: output, prompt_tokens_details: { cached_tokens: cached } },
    });
    response.end("data: [DONE]\n\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    url,
    requests,
    /** What points the command, or `createAgent`, at this server. */
    args: ["--model", "openai-compatible/mock", "--base-url", `${url}/v1`],
    options: { model: "openai-compatible/mock", baseUrl: `${url}/v1` },
  };
}
