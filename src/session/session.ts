import { createHash, randomUUID } from "node:crypto";
import { join } from "node:path";
import type { ContextRecord, Entry, LogRecord } from "../core/event.ts";
import { addCost, addUsage, type Message, NO_USAGE, type Usage } from "../core/message.ts";
import type { Place } from "../host/place.ts";

export interface SessionChoice {
  /** A session's id or the start of one, or `latest`. Without it, a new session begins. */
  resume?: string;
  /** Goes on in a copy of the resumed session. */
  fork?: boolean;
}

export interface Session {
  readonly id: string;
  /** A private folder for what belongs to this session alone. Whoever needs it creates it. */
  readonly dir: string;
  /** The number of the current or last turn, which a `turn_start` raises. */
  turn(): number;
  append(record: LogRecord): void;
  /** Makes what has been appended survive a power cut. */
  sync(): void;
  /** The history, as the next request will carry it. */
  messages(): readonly Message[];
  context(): ContextRecord | undefined;
  /** Every entry but the messages, in the order written. */
  records(): readonly Entry[];
  /** Every entry, in the order written. */
  entries(): Iterable<Entry>;
  spent(): { usage: Usage; costUsd: number | null };
  putBlob(bytes: Uint8Array): string;
  readBlob(hash: string): Uint8Array;
  close(): void;
}

export interface SessionListener {
  onEntry(entry: Entry): void;
  onNotice(text: string): void;
}

export async function openSession(place: Place, _choice: SessionChoice, listener: SessionListener): Promise<Session> {
  const id = randomUUID();
  const entries: Entry[] = [];
  const messages: Message[] = [];
  const blobs = new Map<string, Uint8Array>();
  let turn = 0;
  return {
    id,
    dir: join(place.projectDir, "sessions", id),
    turn: () => turn,
    append(record) {
      if (record.type === "turn_start") turn++;
      if (record.type === "message") messages.push(record.message);
      const entry = { ...record, turn, at: new Date().toISOString() };
      entries.push(entry);
      listener.onEntry(entry);
    },
    sync() {},
    messages: () => messages,
    context: () => entries.findLast((entry) => entry.type === "context"),
    records: () => entries.filter((entry) => entry.type !== "message"),
    entries: () => entries,
    spent: () =>
      messages
        .filter((message) => message.role === "assistant")
        .reduce<ReturnType<Session["spent"]>>(
          (sum, reply) => ({ usage: addUsage(sum.usage, reply.usage), costUsd: addCost(sum.costUsd, reply.costUsd) }),
          { usage: NO_USAGE, costUsd: 0 },
        ),
    putBlob(bytes) {
      const hash = createHash("sha256").update(bytes).digest("hex");
      blobs.set(hash, bytes);
      return hash;
    },
    readBlob: (hash) => blobs.get(hash) ?? new Uint8Array(),
    close() {},
  };
}
