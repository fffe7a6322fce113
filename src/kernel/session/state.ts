import type { ContextRecord, Entry, LogRecord } from "../event.ts";
import {
  addCost,
  addUsage,
  type Call,
  callsIn,
  isUnfinishedAnswer,
  type Message,
  NO_USAGE,
  textOf,
  type Usage,
} from "../message.ts";
import { Damage, type Header, parseEntry, parseHeader } from "./format.ts";
import { History } from "./history.ts";
import { isTorn, type Line, linesOf } from "./log-file.ts";

export type Spent = { usage: Usage; costUsd: number | null };

interface Loaded {
  /** The last line that could be read. Nothing after it has been applied. */
  last: Line | undefined;
  /** The line after it was cut short, as a crash leaves it. */
  torn?: boolean;
  /** What else is wrong with that line. */
  damage?: string;
}

/** All that is kept in memory of a log. The same `apply` serves reading and writing, so resumed equals live. */
export class LogState {
  readonly path: string;
  /** Undefined until it has been loaded. */
  header: Header | undefined;
  /** The calls of the last reply that have no result yet. Ids may repeat across steps, so only this step counts. */
  protected openCalls: { call: Call; started: boolean }[] = [];
  readonly #history = new History(() => this.#reread());
  #count = 0;
  readonly #records: Entry[] = [];
  #context: ContextRecord | undefined;
  #spent: Spent = { usage: NO_USAGE, costUsd: 0 };
  #turn = 0;
  #answer = { text: "", goesOn: false };

  constructor(path: string) {
    this.path = path;
  }

  /** The number of the current or last turn, which a `turn_start` raises. */
  turn = (): number => this.#turn;
  context = (): ContextRecord | undefined => this.#context;
  /** Every entry but the messages, in the order written, without the text of answers and compactions. */
  records = (): readonly Entry[] => this.#records;
  /** Every entry, in the order written, read from disk. */
  entries = (): Iterable<Entry> => ({ [Symbol.iterator]: () => this.#reread() });
  /** The history, as the next request will carry it. The same array grows until a compaction or a rewind. */
  messages = (): readonly Message[] => this.#history.messages();
  spent = (): Spent => this.#spent;
  /** The text of the last reply, with its start if that was cut off and went on in another reply. */
  answer = (): string => this.#answer.text;

  /** Applies the log, and changes nothing on disk. Without its messages, only `records` and `turn` are whole. */
  load({ withMessages = true } = {}): Loaded {
    let last: Line | undefined;
    for (const line of linesOf(this.path)) {
      if (!withMessages && line.text.startsWith('{"type":"message"')) continue;
      try {
        if (line.number === 1) this.header = parseHeader(line.text);
        const entry = entryIn(line);
        if (entry && !this.admits(entry)) throw new Damage("a call or a result that should come before it is missing");
        if (entry) this.apply(entry);
      } catch (error) {
        if (!(error instanceof Damage)) throw error;
        if (isTorn(line)) return { last, torn: true };
        return { last, damage: `Line ${line.number} of ${this.path} is damaged: ${error.message}.` };
      }
      last = line;
    }
    return { last };
  }

  /** Whether the history would still be valid if this came next. */
  protected admits(record: LogRecord): boolean {
    if (record.type !== "message") return true;
    const { message } = record;
    if (message.role !== "tool") return this.openCalls.length === 0;
    return this.openCalls.some(({ call }) => call.id === message.callId);
  }

  protected apply(entry: Entry): void {
    this.#count++;
    this.#history.apply(entry);
    if (entry.type === "message") this.#applyMessage(entry.message);
    else this.#records.push(withoutBulk(entry));
    if (entry.type === "context") this.#context = entry;
    if (entry.type === "intent") for (const open of this.openCalls) open.started ||= open.call.id === entry.callId;
    if (entry.type === "turn_start") {
      this.#turn = entry.turn;
      this.#answer.goesOn = false;
    }
    const paid = entry.type === "message" ? entry.message : entry;
    if ("usage" in paid && paid.usage) {
      const { usage, costUsd } = this.#spent;
      this.#spent = { usage: addUsage(usage, paid.usage), costUsd: addCost(costUsd, paid.costUsd ?? null) };
    }
  }

  #applyMessage(message: Message): void {
    if (message.role === "assistant") {
      const start = this.#answer.goesOn ? this.#answer.text : "";
      this.#answer = { text: start + textOf(message), goesOn: isUnfinishedAnswer(message) };
      this.openCalls = callsIn(message).map((call) => ({ call, started: false }));
    } else if (message.role === "tool") {
      const answered = this.openCalls.find(({ call }) => call.id === message.callId);
      this.openCalls = this.openCalls.filter((open) => open !== answered);
    }
  }

  *#reread(): Generator<Entry> {
    let left = this.#count;
    if (left === 0) return;
    for (const line of linesOf(this.path)) {
      const entry = entryIn(line);
      if (!entry) continue;
      yield entry;
      if (--left === 0) return;
    }
  }
}

/** Records stay in memory for good, so they leave behind the text that would make them grow with the output. */
function withoutBulk(entry: Entry): Entry {
  if (entry.type === "turn_end") return { ...entry, result: { ...entry.result, text: "" } };
  if (entry.type !== "compaction") return entry;
  const { summary: _summary, masks: _masks, kept: _kept, ...figures } = entry;
  return figures;
}

function entryIn({ text, number }: Line): Entry | undefined {
  return number === 1 || text.trim() === "" ? undefined : parseEntry(text);
}
