import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import { SHARED } from "../support/needs.ts";
import { frames } from "./support.ts";

export const RECORDED = join(SHARED, "recorded");

/** The exchanges in a file of any of the recorded formats. Only some have a `request`. */
export function exchangesIn(name: string) {
  const text = readFileSync(join(RECORDED, name), "utf8");
  if (name.endsWith(".chunks.txt")) {
    const streams = text.trim().split(/\n(?=\{"type":"response\.created")/);
    return streams.map((lines) => ({ status: 200, body: frames(lines.split("\n").map((line) => JSON.parse(line))) }));
  }
  const documents = name.endsWith(".json") ? [JSON.parse(text)] : parseAllDocuments(text).map((each) => each.toJS());
  return documents
    .flatMap((document) => document.interactions ?? document)
    .map((exchange) => {
      const [request, response] = [exchange.when ?? exchange.request, exchange.then ?? exchange.response];
      if (!response)
        return { status: exchange.error ? (exchange.error.code ?? 400) : 200, type: "application/json", body: text };
      const headers = response.header?.map(({ name, value }) => [name, value]) ?? Object.entries(response.headers);
      return {
        request: request.parsed_body ?? JSON.parse(request.body || "{}"),
        status: response.code ?? response.status.code ?? response.status,
        type: String(headers.find(([name]) => name.toLowerCase() === "content-type")[1]),
        body: response.body.string ?? response.body,
      };
    });
}

/** The events that Anthropic would have streamed for a message that was recorded whole. */
export function streamed(body: string) {
  const { content, stop_reason, ...message } = JSON.parse(body);
  return frames([
    { type: "message_start", message },
    ...content.map((content_block, index) => ({ type: "content_block_start", index, content_block })),
    { type: "message_delta", delta: { stop_reason } },
    { type: "message_stop" },
  ]);
}
