import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { openTerminal } from "../tests/support/terminal.ts";

export type Reply = { reasoning?: string; text?: string; calls?: readonly (readonly [name: string, input: object])[] };
export type ChatRequest = { messages: { role: string; content: unknown }[] };

export interface Stage {
  files: Readonly<Record<string, string>>;
  reply(request: ChatRequest): Reply;
  args: readonly string[];
  columns: number;
  rows: number;
}

export interface ScriptedTerminal {
  /** Starts the built command, or the program that ZENCODE_BIN names. */
  open(...more: string[]): ReturnType<typeof openTerminal>;
  close(): void;
}

/** A throw-away home and workspace, and a scripted model on loopback, for runs in a pseudo-terminal. */
export async function scriptedTerminal({ files, reply, args, columns, rows }: Stage): Promise<ScriptedTerminal> {
  let calls = 0;
  const server = createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString();
    if (request.method !== "POST") return response.writeHead(404).end();
    const { reasoning, text, calls: made } = reply(JSON.parse(body));
    const toolCalls = made?.map(([name, input], index) => ({
      ...{ index, id: `call_${calls++}`, type: "function" },
      function: { name, arguments: JSON.stringify(input) },
    }));
    const delta = { reasoning_content: reasoning, content: text, tool_calls: toolCalls };
    const chunk = {
      choices: [{ index: 0, delta, finish_reason: made ? "tool_calls" : "stop" }],
      usage: { prompt_tokens: body.length >> 2, completion_tokens: JSON.stringify(delta).length >> 2 },
    };
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  const home = realpathSync(mkdtempSync(join(tmpdir(), "zencode-")));
  const cwd = join(home, "shop");
  mkdirSync(cwd);
  for (const [name, content] of Object.entries(files)) writeFileSync(join(cwd, name), content);
  const { ZENCODE_BIN } = process.env;
  const command = ZENCODE_BIN
    ? [resolve(ZENCODE_BIN)]
    : [process.execPath, resolve(import.meta.dirname, "../dist/cli.js")];
  const model = [
    "-m",
    "openai-compatible/scripted",
    "--base-url",
    `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
  ];
  const env = { HOME: home, PATH: `${dirname(process.execPath)}:/usr/bin:/bin`, LANG: "C.UTF-8" };
  return {
    open: (...more) => openTerminal([...command, ...model, ...args, ...more], { cwd, env, columns, rows }),
    close() {
      server.close().closeAllConnections();
      rmSync(home, { recursive: true, force: true });
    },
  };
}
