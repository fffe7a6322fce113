import type { Message } from "../../kernel/message.ts";
import type { ModelRequest } from "../../kernel/model.ts";
import { listOf, objectOf } from "../../util/json.ts";
import { remembered } from "../../util/remembered.ts";
import type { WireFormat } from "./draft.ts";
import { type Entry, mendEscapes } from "./history.ts";
import { adaptTools } from "./schema.ts";

const END = "]}";

export type Body = Uint8Array<ArrayBuffer>;

/** The last body for one history: its start, and where that and each entry after it end. */
type Written = { bytes: Buffer<ArrayBuffer>; start: string; entries: readonly Entry[]; ends: number[] };

/**
 * Gives a request's JSON as bytes, which hold until the next request with the same history. That one nearly always
 * extends it, so only what is new is written.
 */
export function bodyWriter(format: WireFormat): (request: ModelRequest, entries: readonly Entry[]) => Body {
  const toolsOf = remembered((tools: ModelRequest["tools"]) => adaptTools(tools, format.schemas));
  const writtenFor = remembered(
    (_: readonly Message[]): Written => ({ bytes: Buffer.alloc(0), start: "", entries: [], ends: [] }),
  );
  return (request, entries) => {
    const { [format.historyField]: given, ...others } = objectOf(format.body(request, toolsOf(request.tools)));
    const start = JSON.stringify({ ...others, [format.historyField]: listOf(given) }).slice(0, -END.length);
    const written = writtenFor(request.messages);
    if (start !== written.start) Object.assign(written, { start, entries: [], ends: [put(written, 0, start)] });

    let same = 0;
    while (same < entries.length && entries[same] === written.entries[same]) same++;
    written.entries = entries.slice(0, same); // in case an entry below cannot be written
    let end = written.ends[same] ?? 0;
    for (const [index, entry] of entries.slice(same).entries()) {
      const at = same + index;
      const items = JSON.stringify([format.items(entry, entries[at - 1])].flat()).slice(1, -1);
      end = put(written, end, at === 0 && start.endsWith("[") ? items : `,${items}`);
      written.ends[at + 1] = end;
    }
    written.entries = entries;
    const length = put(written, end, END);
    return written.bytes.subarray(0, length);
  };
}

/** Returns where the text ends. */
function put(written: Written, at: number, json: string): number {
  const text = mendEscapes(json);
  const end = at + Buffer.byteLength(text);
  if (end > written.bytes.length) {
    const larger = Buffer.alloc(end * 2);
    written.bytes.copy(larger, 0, 0, at);
    written.bytes = larger;
  }
  written.bytes.write(text, at);
  return end;
}
