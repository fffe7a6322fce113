import type { Entry } from "../../../kernel/event.ts";
import type { Reply } from "../../../kernel/message.ts";
import type { Inspection } from "../inspection.ts";
import { callOf, type OpenCall, spansOf } from "./calls.ts";
import type { Library } from "./library.ts";
import { Requests } from "./requests.ts";
import type { Happening, Span, Step, Story, Turn } from "./story.ts";
import { turnTitle } from "./titles.ts";

type Shared = { story: Story; library: Library; inspection: Inspection };

/** Turns one log, the session's or a subagent's, into rows. */
export class Thread {
  readonly #shared: Shared;
  readonly #log: Inspection["log"];
  readonly #requests: Requests;
  /** For a subagent, the row of the call that began it. */
  readonly #caller: number | undefined;
  readonly #turns: Turn[] = [];
  /** The row that new rows go under. */
  #parent: number | undefined;
  #steps = 0;
  #lastStep: number | undefined;
  #edits: Step["edits"] = [];
  /** The last step's calls. They become rows once all is known of them, so that a subagent's rows can follow its call. */
  #calls: OpenCall[] = [];
  #at = 0;
  #before = 0;

  constructor(shared: Shared, log: Inspection["log"], caller?: number) {
    this.#shared = shared;
    this.#log = log;
    this.#requests = new Requests(shared.library, log.entries);
    this.#caller = this.#parent = caller;
  }

  async tell(): Promise<void> {
    const { entries, damage } = this.#log;
    if (damage) this.#shared.story.warnings.push(`${damage} The page shows only what came before it.`);
    for (const entry of entries) {
      [this.#before, this.#at] = [this.#at, Date.parse(entry.at)];
      if (!this.#noteOnCall(entry)) {
        // An entry can come while calls still run, and must not part them from their results.
        if (entry.type === "turn_start" || this.#calls.every(({ result }) => result)) await this.#addCalls();
        await this.#addEntry(entry);
      }
      this.#requests.apply(entry);
    }
    await this.#addCalls();
  }

  /** False if the entry is not about one of the last step's calls. */
  #noteOnCall(entry: Entry): boolean {
    const result = entry.type === "message" && entry.message.role === "tool" ? entry.message : undefined;
    const id = result?.callId ?? ("callId" in entry ? entry.callId : undefined);
    const named = this.#calls.filter(({ part }) => part.id === id);
    const call = named.find((one) => !one.result) ?? named.at(-1);
    if (call && result) call.result = result;
    else call?.entries.push(entry);
    return call !== undefined;
  }

  async #addCalls(): Promise<void> {
    const { story, library, inspection } = this.#shared;
    for (const call of this.#calls.splice(0)) {
      const row = this.#add(await callOf(call, library), spansOf(call), this.#lastStep);
      const child = call.entries.find((entry) => entry.type === "subagent");
      if (!child || this.#caller !== undefined) continue;
      const log = inspection.subagentLog(child.sessionId);
      if (log) await new Thread(this.#shared, log, row).tell();
      else
        story.warnings.push(`The log of subagent ${child.sessionId} is missing, so its steps and cost are left out.`);
    }
  }

  async #addEntry(entry: Entry): Promise<unknown> {
    const { library } = this.#shared;
    const turn = this.#turns.at(-1);
    switch (entry.type) {
      case "turn_start":
        return this.#caller === undefined && this.#addTurn(entry.turn, turnTitle(entry.title));
      case "turn_end": {
        const { status, error, changedFiles, verification, attempts } = entry.result;
        const last = error === undefined ? undefined : this.#requests.now().request;
        this.#parent = this.#caller;
        return (
          turn &&
          Object.assign(turn, { ending: { status, error, changedFiles, verification, attempts, at: this.#at }, last })
        );
      }
      case "message":
        if (entry.message.role === "assistant") return this.#addStep(entry.message);
        return this.#add({ kind: "message", message: library.message(entry.message) });
      case "context":
        return this.#add({ kind: "preamble", preamble: library.preamble(entry) });
      case "partial":
        return this.#add({ kind: "partial", text: library.text(entry.text) }, [this.#since("model", this.#before)]);
      case "compaction": {
        const { method, tokensBefore, tokensAfter, usage, costUsd = null } = entry;
        const summary = entry.summary === undefined ? undefined : library.text(entry.summary);
        const figures = { method, tokensBefore, tokensAfter, masks: entry.masks?.length ?? 0 };
        this.#edits.push("compaction");
        // It has no timing of its own. Inside a turn, it began when the entry before it was written.
        const spans = usage && !turn?.ending ? [this.#since("model", this.#before)] : [];
        return this.#add({ kind: "compaction", ...figures, summary, spent: usage && { usage, costUsd } }, spans);
      }
      case "check": {
        const { command, round, passed, failedBefore } = entry;
        const output = library.text(entry.output);
        const span = this.#since("tool", this.#at - entry.ms);
        return this.#add({ kind: "check", command, round, passed, failedBefore, output }, [span]);
      }
      case "attempts":
        return this.#add({ kind: "attempts", spent: { usage: entry.usage, costUsd: entry.costUsd } });
      case "change": {
        if (entry.changes.length + entry.gaps.length === 0) return undefined;
        const changes = await library.changes(entry.changes, entry.gaps);
        return this.#add({ kind: "change", target: entry.target, changes, left: [] });
      }
      case "undo": {
        if (entry.planned) return undefined;
        const changes = await library.changes(entry.changes, []);
        return this.#add({ kind: entry.direction, target: entry.target, changes, left: entry.left ?? [] });
      }
      case "rewind":
        for (const earlier of this.#turns) if (earlier.number >= entry.target) earlier.rewound = true;
        this.#edits.push("rewind");
        return this.#add({ kind: "rewind", target: entry.target });
      default:
        return undefined;
    }
  }

  #addTurn(number: number, title: string): void {
    const { story, library } = this.#shared;
    const row = { kind: "turn" as const, number, title: library.text(title), thread: 0, at: this.#at, spans: [] };
    this.#turns.push(row);
    this.#parent = story.rows.push(row) - 1;
  }

  #addStep(message: Reply): void {
    const { usage, costUsd, stop, timing, parts } = message;
    const reply = this.#shared.library.message(message);
    const past = { number: ++this.#steps, previous: this.#lastStep, edits: this.#edits.splice(0) };
    const spans: Span[] = timing ? [{ kind: "model", start: timing.start, end: timing.start + timing.ms }] : [];
    const step: Step = { kind: "step", ...past, ...this.#requests.now(usage.input), reply, stop, usage, costUsd };
    this.#lastStep = this.#add(step, spans);
    this.#calls = parts.filter((part) => part.type === "call").map((part) => ({ part, entries: [] }));
  }

  #since(kind: Span["kind"], start: number): Span {
    return { kind, start, end: this.#at };
  }

  #add(happening: Happening, spans: Span[] = [], parent = this.#parent): number {
    return this.#shared.story.rows.push({ ...happening, parent, thread: this.#caller ?? 0, at: this.#at, spans }) - 1;
  }
}
