import { statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { makePrivateFolder, orNothing, PRIVATE_FILE } from "../../host/files.ts";
import type { CompactionRecord, Mask } from "../../kernel/event.ts";
import type { FeatureLoop } from "../../kernel/feature.ts";
import { textOf } from "../../kernel/message.ts";
import { compacted } from "../../kernel/session/history.ts";
import type { Session } from "../../kernel/session/session.ts";
import { measure, tokensOf } from "../../kernel/tokens.ts";
import { isVerbatim, type Plan, planCompaction, type Saved, savedText } from "./plan.ts";
import { askForNotes, summaryOf, transcriptOf } from "./summary.ts";

/** Claude refuses thinking whose signature was made for a different start of the conversation. */
const BINDS_STATE = /^anthropic:|claude/i;
/** When a long prompt leaves little below the threshold, the work may use this share of what the window has left. */
const LEAST_ROOM = 0.6;
const LEAST_REPLY_TOKENS = 200;
const ADVICE = "Use a model with a larger window, or give --context-window if this one has more.";

/** Compacts one conversation, each time in one entry. What it removes is saved in `folder`. */
export class Compactor {
  readonly #loop: FeatureLoop;
  readonly #session: Session;
  readonly #folder: string;

  constructor(loop: FeatureLoop, folder: string) {
    this.#loop = loop;
    this.#session = loop.session;
    this.#folder = folder;
  }

  /** Makes room for this turn. Resolves to false if there was nothing worth removing. */
  async shrink(window: number, threshold: number, signal: AbortSignal): Promise<boolean> {
    this.#refuseOversized();
    const pinned = this.#pinned();
    const { free, fits } = this.#room(window, threshold, pinned);
    if (fits) return false;
    const plan = planCompaction({ messages: this.#session.messages(), pinned, free, folder: this.#folder });
    if (!plan.summary && plan.masks.length === 0) return false;
    await this.#carryOut(plan, window, undefined, signal);
    return true;
  }

  /** The user asked for it, so there is a summary however much room is left. It keeps what bears on `focus`. */
  async summariseAll(focus: string | undefined, threshold: number, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    this.#session.closeOpenCalls();
    const messages = this.#session.messages();
    if (!messages.some(({ role }) => role === "assistant")) {
      return this.#loop.emit({ type: "notice", level: "info", text: "There is nothing to compact." });
    }
    const window = this.#loop.model().contextWindow;
    const { free } = this.#room(window, threshold, []);
    const plan = planCompaction({ messages, pinned: [], free, folder: this.#folder, everything: true });
    await this.#carryOut(plan, window, focus, signal);
    this.#session.sync();
  }

  /** Throws if a message that has had no reply makes up that share of a request which the server refused. */
  refuseUnsendable(refusal: Error, share: number): void {
    const lastReply = this.#session.messages().findLastIndex(({ role }) => role === "assistant");
    const unanswered = this.#pinned().filter((index) => index > lastReply);
    if (this.#tokensAt(unanswered) < measure(this.#session).estimate * share) return;
    throw new Error(`The message is too long for the model's context window. ${this.#setAside()} (${refusal.message})`);
  }

  /** Throws if no compaction could make room for this turn's prompt. */
  #refuseOversized(): void {
    const window = this.#loop.model().contextWindow;
    const { fixed } = measure(this.#session);
    const prompt = this.#tokensAt(this.#pinned());
    const room = window - fixed - LEAST_REPLY_TOKENS;
    if (room <= 0) {
      const sizes = `take about ${fixed} tokens, and the context window is ${window}`;
      throw new Error(`The system prompt and tools ${sizes}. ${ADVICE}`);
    }
    if (prompt > room) {
      const sizes = `it has about ${prompt} tokens, and a context window of ${window} has room for ${room}`;
      throw new Error(`The message is too long: ${sizes}. ${this.#setAside()} ${ADVICE}`);
    }
  }

  /** The estimated tokens that the messages which are not pinned may take, and whether they fit in that already. */
  #room(window: number, threshold: number, pinned: readonly number[]): { free: number; fits: boolean } {
    const { tokens, estimate, fixed } = measure(this.#session);
    const scale = tokens / estimate;
    const floor = fixed + this.#tokensAt(pinned);
    const free = Math.max(threshold / scale - floor, (window / scale - floor) * LEAST_ROOM, 0);
    return { free, fits: estimate <= floor + free };
  }

  async #carryOut(plan: Plan, window: number, focus: string | undefined, signal: AbortSignal): Promise<void> {
    for (const { saved } of plan.masks) this.#save(saved);
    const masks = plan.masks.map(({ message, part, text }) => ({ message, part, text }));
    if (!plan.summary) return this.#record({ method: "mask", upTo: 0, masks });

    const { upTo, kept, lost, tokens } = plan.summary;
    const old = this.#session.messages().slice(0, upTo);
    const path = this.#save(savedText(this.#folder, transcriptOf(old)));
    const reading = measure(this.#session);
    const room = { window: (window * reading.estimate) / reading.tokens, summary: tokens };
    const { notes, ...spent } = await askForNotes(this.#loop, old, room, focus, signal);
    const summary = summaryOf(old, notes, tokens, path);
    this.#record({ method: notes ? "summary" : "fallback", upTo, summary, kept, masks, ...spent });
    if (lost === 0) return;
    this.#loop.warn(
      `Your own messages have outgrown the context window, so ${lost} of the earlier ones now reach the model only through the summary. Put lasting rules in AGENTS.md.`,
    );
  }

  /** Takes the longest message of this turn out of the history, so that later turns do not fail for it too. */
  #setAside(): string {
    const [index = -1] = this.#pinned().sort((a, b) => this.#tokensAt([b]) - this.#tokensAt([a]));
    const message = this.#session.messages()[index];
    if (message?.role !== "user") return "";
    const path = this.#save(savedText(this.#folder, textOf(message)));
    const note = `[This message was too long for the context window, and was not answered. It is in ${path}]`;
    const masks = message.content.map((_, part): Mask => ({ message: index, part, text: part === 0 ? note : "[…]" }));
    this.#record({ method: "mask", upTo: 0, masks });
    return `It was taken out of the conversation and saved in ${path}.`;
  }

  /** The positions of this turn's prompt, and of what the user has added since. */
  #pinned(): number[] {
    const messages = this.#session.messages();
    const prompt = messages.findLastIndex((message) => message.role === "user" && message.kind === "prompt");
    const start = Math.max(0, prompt);
    return messages.flatMap((message, at) => (at === start || (at > start && isVerbatim(message)) ? at : []));
  }

  #tokensAt(positions: readonly number[]): number {
    const messages = this.#session.messages();
    return positions.reduce((sum, index) => sum + (messages[index] ? tokensOf(messages[index]) : 0), 0);
  }

  #record(change: Omit<CompactionRecord, "type" | "tokensBefore" | "tokensAfter">): void {
    const messages = this.#session.messages();
    const origins = new Set(messages.flatMap((message) => (message.role === "assistant" ? [message.origin] : [])));
    const edit = { ...change, unsigned: [...origins].filter((origin) => BINDS_STATE.test(origin)) };
    const { tokens, estimate, fixed } = measure(this.#session);
    const after = compacted(messages, edit).reduce((sum, message) => sum + tokensOf(message), fixed);
    const tokensAfter = Math.round((after * tokens) / estimate);
    this.#session.append({ type: "compaction", tokensBefore: tokens, tokensAfter, ...edit });
  }

  /** Returns its path. */
  #save(saved: Saved): string {
    const { path } = saved;
    // An image that has been deleted must not stand in the way of compacting.
    const bytes = "text" in saved ? Buffer.from(saved.text) : orNothing(() => this.#session.readBlob(saved.blob));
    if (bytes && statSync(path, { throwIfNoEntry: false })?.size !== bytes.length) {
      makePrivateFolder(dirname(path));
      writeFileSync(path, bytes, { mode: PRIVATE_FILE });
    }
    return path;
  }
}
