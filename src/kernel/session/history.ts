import type { CompactionRecord, Entry, Mask } from "../event.ts";
import { type Message, type Part, textPart, userMessage } from "../message.ts";

/** No model has this origin, so every adapter treats the reply as another model's and sends none of its state. */
const UNSIGNED = "edited";

/**
 * The messages that the entries so far add up to. It holds nothing that a compaction has removed, so after a rewind
 * it reads the entries again from `source`, which must give them in the order in which they were applied.
 */
export class History {
  readonly #source: () => Iterable<Entry>;
  /** Undefined from a rewind until it is next needed. */
  #messages: Message[] | undefined = [];
  #applied = 0;
  /** Where each turn began, and the stretches that were rewound, as positions among the entries. */
  readonly #turnStarts = new Map<number, number>();
  readonly #rewound: { from: number; to: number }[] = [];

  constructor(source: () => Iterable<Entry>) {
    this.#source = source;
  }

  apply(entry: Entry): void {
    const position = this.#applied++;
    if (entry.type === "turn_start") this.#turnStarts.set(entry.turn, position);
    if (entry.type === "rewind") {
      this.#rewound.push({ from: this.#turnStarts.get(entry.target) ?? position, to: position });
      this.#messages = undefined;
    }
    this.#messages &&= advanced(this.#messages, entry);
  }

  /** The same array grows until a compaction or a rewind replaces it. */
  messages(): readonly Message[] {
    if (this.#messages) return this.#messages;
    let messages: Message[] = [];
    let position = 0;
    for (const entry of this.#source()) {
      if (position === this.#applied) break;
      if (!this.#rewound.some(({ from, to }) => from <= position && position < to))
        messages = advanced(messages, entry);
      position++;
    }
    this.#messages = messages;
    return messages;
  }
}

function advanced(messages: Message[], entry: Entry): Message[] {
  if (entry.type === "message") messages.push(entry.message);
  return entry.type === "compaction" ? compacted(messages, entry) : messages;
}

type Edit = Pick<CompactionRecord, "upTo" | "summary" | "kept" | "masks" | "unsigned">;

/** What a compaction makes of a history. This is part of the log's format: old logs must keep their meaning. */
export function compacted(before: readonly Message[], edit: Edit): Message[] {
  const { upTo, summary, kept = [], masks = [], unsigned = [] } = edit;
  const messages = before.map((message) =>
    message.role === "assistant" && unsigned.includes(message.origin) ? { ...message, origin: UNSIGNED } : message,
  );
  for (const mask of masks) {
    const message = messages[mask.message];
    if (message) messages[mask.message] = masked(message, mask);
  }
  if (summary === undefined) return messages.map(withoutUnsignedState);
  const survivors = kept.flatMap((index) => withItsCall(messages, index));
  const note: Message = { ...userMessage("agent", summary), kind: "summary" };
  const head = survivors[0]?.role === "user" ? [...survivors, note] : [note, ...survivors];
  return [...head, ...messages.slice(upTo)].map(withoutUnsignedState);
}

function masked(message: Message, { part: at, text }: Mask): Message {
  if (message.role !== "assistant") {
    return { ...message, content: message.content.map((part, index) => (index === at ? textPart(text) : part)) };
  }
  const parts = message.parts.map((part, index) =>
    index === at && part.type === "call" ? { ...part, input: text } : part,
  );
  return { ...message, parts, origin: UNSIGNED };
}

/** A result is valid only after its call, so one that is kept brings that call along. */
function withItsCall(messages: readonly Message[], index: number): Message[] {
  const message = messages[index];
  if (message?.role !== "tool") return message ? [message] : [];
  const reply = messages.slice(0, index).findLast((earlier) => earlier.role === "assistant");
  const call = reply?.parts.find((part) => part.type === "call" && part.id === message.callId);
  return reply && call ? [{ ...reply, parts: [call], origin: UNSIGNED }, message] : [];
}

/** Runs last, because masks name parts by position. */
function withoutUnsignedState(message: Message): Message {
  if (message.role !== "assistant" || message.origin !== UNSIGNED) return message;
  const parts = message.parts
    .filter((part) => part.type === "text" || part.type === "call")
    .map(({ state: _, ...part }): Part => part);
  return { ...message, parts };
}
