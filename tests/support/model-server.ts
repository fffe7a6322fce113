import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { onTestFinished } from "vitest";
import { anthropic } from "./protocols/anthropic.ts";
import { chat } from "./protocols/chat.ts";
import { gemini } from "./protocols/gemini.ts";
import { responses } from "./protocols/responses.ts";
import { checkUnicode, Refusal } from "./protocols/rules.ts";

const PROTOCOLS = { chat, gemini, anthropic, responses };
export type Protocol = keyof typeof PROTOCOLS;

/** For each vendor: a model, the variable for its key, and what its base URL ends in. */
const VENDORS = {
  compatible: ["openai-compatible/mock", "", "/v1"],
  google: ["google/gemini-3.1-flash-lite", "GEMINI_API_KEY", ""],
  moonshot: ["moonshot/kimi-k2.7-code", "MOONSHOT_API_KEY", "/v1"],
  anthropic: ["anthropic/claude-sonnet-5-5", "ANTHROPIC_API_KEY", ""],
  openai: ["openai/gpt-6.1-terra", "OPENAI_API_KEY", "/v1"],
  deepseek: ["deepseek/deepseek-flash", "DEEPSEEK_API_KEY", "/v1"],
};
export type Vendor = keyof typeof VENDORS;
export const MADE_UP_KEY = "made-up-key-for-tests";

const SNAPSHOT = /\n*<workspace_at_start>\n.*?\n<\/workspace_at_start>/gs;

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
  protocol: Protocol;
  model: string;
  path: string;
  headers: Record<string, unknown>;
  raw: string;
  body: ReturnType<typeof JSON.parse>;
  /** The request's `messages`, `contents` or `input`. */
  history: ReturnType<typeof JSON.parse>[];
  system: string;
  toolNames: string[];
  /** What it was told of the workspace, which is left out of `prompts`. */
  snapshot: string;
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

function protocolOf(path: string): Protocol {
  if (path.includes(":streamGenerateContent")) return "gemini";
  if (/\/messages(\?|$)/.test(path)) return "anthropic";
  return path.endsWith("/responses") ? "responses" : "chat";
}

/**
 * A scripted model on loopback that stops when the test ends. It speaks the protocol that the path asks for, and
 * answers 400 to what that vendor would refuse. Such a request goes to `refused`, and uses up none of the script.
 * `pages` has the JSON for other paths, such as `/props`.
 */
export async function startModel(script: Script, { strict = true, pages = {} } = {}) {
  const requests: SeenRequest[] = [];
  const refused: string[] = [];
  const server = createServer(async (incoming, response) => {
    const chunks = await incoming.toArray().catch(() => undefined);
    if (!chunks) return;
    const raw = Buffer.concat(chunks).toString();
    const { url: path = "", headers } = incoming;
    if (incoming.method !== "POST" || !/completions|messages|responses|GenerateContent/.test(path)) {
      return path in pages ? response.end(JSON.stringify(pages[path])) : response.writeHead(404).end();
    }
    const body = JSON.parse(raw);
    const protocol = protocolOf(path);
    const wire = PROTOCOLS[protocol];
    const model = body.model ?? /models\/(.*):/.exec(path)?.[1];
    const request = { index: requests.length, protocol, model, path, headers, raw, body, ...wire.read(body) };
    request.snapshot = request.prompts.join("\n").match(SNAPSHOT)?.join("").trim() ?? "";
    request.prompts = request.prompts.map((text) => text.replace(SNAPSHOT, "")).filter(Boolean);
    try {
      if (strict) checkUnicode(body);
      if (strict) wire.check(request);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      refused.push(error.message);
      response.writeHead(400, { "content-type": "application/json" });
      return response.end(JSON.stringify(wire.error(error.message)));
    }
    requests.push(request);
    const step = Array.isArray(script) ? (script[request.index] ?? "Done.") : script;
    const given = typeof step === "function" ? await step(request) : step;
    const reply = typeof given === "string" ? { text: given } : given;
    if (reply.raw) return reply.raw(response);

    response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
    const events = wire.events(request, {
      ...reply,
      pieces: reply.text?.match(/.{1,16}/gsu) ?? [],
      calls: (reply.calls ?? []).map(({ name, args, id }, at) => ({
        name,
        id: id ?? `call_${request.index}_${at}`,
        input: typeof args === "string" ? args : JSON.stringify(args),
      })),
      usage: { input: Math.ceil(raw.length / 4), output: 10, cached: 0, ...reply.usage },
    });
    for (const event of events) response.write(wire.frame(event));
    if (!reply.hang) response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  /** What points the command (`args` and `env`), or `createAgent` and `configure`, at this server as a vendor. */
  function as(vendor: Vendor, model = VENDORS[vendor][0]) {
    const [, variable, suffix] = VENDORS[vendor];
    const baseUrl = url + suffix;
    return {
      args: ["--model", model, "--base-url", baseUrl],
      env: variable ? { [variable]: MADE_UP_KEY } : {},
      options: { model, baseUrl, ...(variable && { apiKey: MADE_UP_KEY }) },
    };
  }
  const { args, options } = as("compatible");
  return { url, requests, refused, as, args, options };
}
