import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { type Body, type Reply, streamerFor, toolsOf } from "./protocols.ts";

export interface ScriptedModel {
  url: string;
  /** For each request that the script answered: when all of it had come, and when the answer was sent. */
  times: { asked: number; answered: number }[];
  close(): void;
}

export type Script = (body: Body, bytes: Buffer) => Reply;

export interface ModelOptions {
  /** The input tokens to report. By default so few that no agent compacts because of them. */
  tokens?(bytes: number): number;
}

/** A model on loopback that answers at once. A request without tools, as for a title, does not reach the script. */
export async function startModel(script: Script, { tokens = () => 1000 }: ModelOptions = {}): Promise<ScriptedModel> {
  const times: ScriptedModel["times"] = [];
  let served = 0;
  const server = createServer({ keepAliveTimeout: 60_000 }, async (request, response) => {
    const chunks = await request.toArray().catch(() => undefined);
    const asked = performance.now();
    const streamer = streamerFor(request.url?.split("?")[0] ?? "");
    if (!chunks || !streamer || request.method !== "POST") return response.writeHead(404).end();
    const bytes = Buffer.concat(chunks);
    const body: Body = JSON.parse(bytes.toString());
    const isStep = toolsOf(body).length > 0;
    const reply = isStep ? script(body, bytes) : "Synthetic text.";
    const stream = streamer(reply, `call_${served++}`, body.model, tokens(bytes.length));
    if (isStep) times.push({ asked, answered: performance.now() });
    return response.writeHead(200, { "content-type": "text/event-stream" }).end(stream);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { url, times, close: () => server.close().closeAllConnections() };
}
