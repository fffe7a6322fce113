import type { ContextRecord, Entry } from "../event.ts";
import {
  addCost,
  addUsage,
  type Call,
  isUnfinishedAnswer,
  type Message,
  NO_USAGE,
  type Result,
  resultOf,
  textOf,
  type Usage,
} from "../message.ts";
import { Damage, type Header, parseEntry, parseHeader, TooNew } from "./format.ts";
import { History } from "./history.ts";
import { type Extent, isTorn, type Line, linesOf } from "./log-file.ts";

export type Spent = { usage: Usage; costUsd: number | null };

/** All that is kept in memory of a log. The same `apply` serves reading and writing, so resumed equals live. */
export class LogState {
  readonly history: History;
  readonly openCalls = new OpenCalls();
  readonly records: Entry[] = [];
  context: ContextRecord | undefined;
  spent: Spent = { usage: NO_USAGE, costUsd: 0 };
  turn = 0;
  answer = "";
  #answerGoesOn = false;
  readonly #path: string;
  #count = 0;

  constructor(path: string) {
    this.#path = path;
    this.history = new History(() => this.entries());
  }

  /** The entries applied so far, read again from disk. */
  *entries(): Generator<Entry> {
    let left = this.#count;
    if (left === 0) return;
    for (const line of linesOf(this.#path)) {
      const entry = entryIn(line);
      if (!entry) continue;
      yield entry;
      if (--left === 0) return;
    }
  }

  apply(entry: Entry): void {
    this.#count++;
    this.history.apply(entry);
    this.openCalls.apply(entry);
    if (entry.type === "turn_start") {
      this.turn = entry.turn;
      this.#answerGoesOn = false;
    }
    if (entry.type === "context") this.context = entry;
    if (entry.type === "message" && entry.message.role === "assistant") {
      this.answer = (this.#answerGoesOn ? this.answer : "") + textOf(entry.message);
      this.#answerGoesOn = isUnfinishedAnswer(entry.message);
    }
    if (entry.type !== "message") this.records.push(withoutBulk(entry));
    const paid = entry.type === "message" ? entry.message : entry;
    if ("usage" in paid && paid.usage) {
      const { usage, costUsd } = this.spent;
      this.spent = { usage: addUsage(usage, paid.usage), costUsd: addCost(costUsd, paid.costUsd ?? null) };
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

interface Loaded {
  header: Header | undefined;
  good: Extent;
  /** The last line was cut short, as a crash leaves it. */
  torn: boolean;
  /** What is wrong with the first line that cannot be read. Nothing after it has been applied. */
  damage?: string;
}

/** Applies a log to the state, and changes nothing on disk. */
export function load(path: string, state: LogState): Loaded {
  let header: Header | undefined;
  let good: Extent = { bytes: 0, whole: true };
  for (const line of linesOf(path)) {
    try {
      if (line.number === 1) header = parseHeader(line.text);
      else applyLine(line, state);
    } catch (error) {
      if (error instanceof TooNew) {
        throw new Error(`The session in ${path} was written by a newer ZenCode: ${error.message}. Update ZenCode.`);
      }
      if (!(error instanceof Damage)) throw error;
      if (isTorn(line)) return { header, good, torn: true };
      return { header, good, torn: false, damage: `Line ${line.number} of ${path} is damaged: ${error.message}.` };
    }
    good = { bytes: line.end, whole: line.whole };
  }
  return { header, good, torn: false };
}

function applyLine(line: Line, state: LogState): void {
  const entry = entryIn(line);
  if (entry?.type === "message" && !state.openCalls.admits(entry.message)) {
    throw new Damage("a call or a result that should come before it is missing");
  }
  if (entry) state.apply(entry);
}

function entryIn({ text, number }: Line): Entry | undefined {
  return number === 1 || text.trim() === "" ? undefined : parseEntry(text);
}

const UNKNOWN =
  "Interrupted: ZenCode stopped before this call's result was saved, so its effects are unknown. " +
  "It was not run again. Check what it did before you repeat it.";
const SKIPPED = "Not run: ZenCode was interrupted before this call could have any effect.";

/** The calls of the last reply that have no result yet. Ids may repeat across steps, so only this step counts. */
class OpenCalls {
  #calls: Call[] = [];
  readonly #started = new Set<string>();

  get isEmpty(): boolean {
    return this.#calls.length === 0;
  }

  /** Whether a history in which this message came next would still be valid. */
  admits(message: Message): boolean {
    return message.role === "tool" ? this.#calls.some(({ id }) => id === message.callId) : this.isEmpty;
  }

  apply(entry: Entry): void {
    if (entry.type === "intent") this.#started.add(entry.callId);
    if (entry.type !== "message") return;
    const { message } = entry;
    if (message.role === "assistant") {
      this.#calls = message.parts.filter((part) => part.type === "call");
      this.#started.clear();
    } else if (message.role === "tool") {
      const answered = this.#calls.find(({ id }) => id === message.callId);
      this.#calls = this.#calls.filter((call) => call !== answered);
    }
  }

  /** What can be said of each call, now that its real result will never come. */
  standIns(): { call: Call; result: Result }[] {
    return this.#calls.map((call) => ({
      call,
      result: this.#started.has(call.id) ? resultOf(call, "unknown", UNKNOWN) : resultOf(call, "skipped", SKIPPED),
    }));
  }
}
