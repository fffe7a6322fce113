import { statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { makePrivateFolder, orNothing, PRIVATE_FILE } from "../../host/files.ts";
import type { CompactionRecord, Mask } from "../../kernel/event.ts";
import type { FeatureLoop } from "../../kernel/feature.ts";
import { type Message, textOf } from "../../kernel/message.ts";
import { compacted } from "../../kernel/session/history.ts";
import type { Session } from "../../kernel/session/session.ts";
import { measure, tokensOf } from "../../kernel/tokens.ts";
import { isVerbatim, type Saved, savedText } from "./masks.ts";
import { planCompaction } from "./plan.ts";
import { summarise } from "./summarise.ts";
import { summaryOf } from "./summary.ts";
import { transcriptOf } from "./transcript.ts";

// The work of compacting, which most runs never load. When to do it is decided in index.ts.

/** Claude refuses thinking whose signature was made for a different start of the conversation. */
const BINDS_STATE = /^anthropic:|claude/i;
/** When a long prompt leaves little below the threshold, the work may use this share of what the window has left. */
const LEAST_ROOM = 0.6;
const LEAST_REPLY_TOKENS = 200;
const ADVICE = "Use a model with a larger window, or give --context-window if this one has more.";

export interface Goal {
  window: number;
  threshold: number;
  /** The user asked for it, so there is a summary however much room is left. */
  asked?: { focus: string | undefined };
}

/** Compacts in one entry. Resolves to false if there was nothing worth removing. */
export async function compactTo(loop: FeatureLoop, folder: string, goal: Goal, signal: AbortSignal): Promise<boolean> {
  const { session } = loop;
  const messages = [...session.messages()];
  const { tokens, estimate, fixed } = measure(session);
  const scale = tokens / estimate;
  const pinned = goal.asked ? [] : pinnedIn(session);
  const floor = fixed + tokensAt(messages, pinned);
  const free = Math.max(goal.threshold / scale - floor, (goal.window / scale - floor) * LEAST_ROOM, 0);
  if (!goal.asked && estimate <= floor + free) return false;

  const { masks, summary } = planCompaction({ messages, pinned, free, folder, everything: goal.asked !== undefined });
  if (!summary && masks.length === 0) return false;
  for (const { saved } of masks) save(session, saved);
  const edit = { masks: masks.map(({ message, part, text }) => ({ message, part, text })) };
  if (!summary) {
    record(session, { method: "mask", upTo: 0, ...edit });
    return true;
  }

  const { upTo, kept, lost } = summary;
  const old = messages.slice(0, upTo);
  const transcript = savedText(folder, transcriptOf(old));
  save(session, transcript);
  const room = { window: goal.window / scale, summary: summary.tokens };
  const { notes, ...spent } = await summarise(loop, old, room, goal.asked?.focus, signal);
  const text = summaryOf(old, notes, summary.tokens, transcript.path);
  record(session, { method: notes ? "summary" : "fallback", upTo, summary: text, kept, ...edit, ...spent });
  if (lost > 0) {
    const text = `Your own messages have outgrown the context window, so ${lost} of the earlier ones now reach the model only through the summary. Put lasting rules in AGENTS.md.`;
    loop.warn(text);
  }
  return true;
}

/** Throws if no compaction could make room for this turn's prompt. */
export function refuseOversized(session: Session, folder: string, window: number): void {
  const { fixed } = measure(session);
  const prompt = tokensAt(session.messages(), pinnedIn(session));
  const room = window - fixed - LEAST_REPLY_TOKENS;
  if (room <= 0) {
    throw new Error(
      `The system prompt and tools take about ${fixed} tokens, and the context window is ${window}. ${ADVICE}`,
    );
  }
  if (prompt > room) {
    const sizes = `it has about ${prompt} tokens, and a context window of ${window} has room for ${room}`;
    throw new Error(`The message is too long: ${sizes}. ${setAside(session, folder)} ${ADVICE}`);
  }
}

/** Throws if a message that has had no reply makes up that share of a request which the server refused. */
export function refuseUnsendable(session: Session, folder: string, refusal: Error, share: number): void {
  const messages = session.messages();
  const lastReply = messages.findLastIndex(({ role }) => role === "assistant");
  const unanswered = pinnedIn(session).filter((index) => index > lastReply);
  if (tokensAt(messages, unanswered) < measure(session).estimate * share) return;
  throw new Error(
    `The message is too long for the model's context window. ${setAside(session, folder)} (${refusal.message})`,
  );
}

/** Takes the longest message of this turn out of the history, so that later turns do not fail for it too. */
function setAside(session: Session, folder: string): string {
  const messages = session.messages();
  const [index = -1] = pinnedIn(session).sort((a, b) => tokensAt(messages, [b]) - tokensAt(messages, [a]));
  const message = messages[index];
  if (message?.role !== "user") return "";
  const saved = savedText(folder, textOf(message));
  save(session, saved);
  const note = `[This message was too long for the context window, and was not answered. It is in ${saved.path}]`;
  const masks = message.content.map((_, part): Mask => ({ message: index, part, text: part === 0 ? note : "[…]" }));
  record(session, { method: "mask", upTo: 0, masks });
  return `It was taken out of the conversation and saved in ${saved.path}.`;
}

/** The positions of this turn's prompt, and of what the user has added since. */
function pinnedIn(session: Session): number[] {
  const messages = session.messages();
  const start = Math.max(
    0,
    messages.findLastIndex((message) => message.role === "user" && message.kind === "prompt"),
  );
  return messages.flatMap((message, index) =>
    index === start || (index > start && isVerbatim(message)) ? [index] : [],
  );
}

function tokensAt(messages: readonly Message[], positions: readonly number[]): number {
  return positions.reduce((sum, index) => sum + (messages[index] ? tokensOf(messages[index]) : 0), 0);
}

function record(session: Session, change: Omit<CompactionRecord, "type" | "tokensBefore" | "tokensAfter">): void {
  const messages = session.messages();
  const origins = new Set(messages.flatMap((message) => (message.role === "assistant" ? [message.origin] : [])));
  const edit = { ...change, unsigned: [...origins].filter((origin) => BINDS_STATE.test(origin)) };
  const { tokens, estimate, fixed } = measure(session);
  const after = compacted(messages, edit).reduce((sum, message) => sum + tokensOf(message), fixed);
  const tokensAfter = Math.round((after * tokens) / estimate);
  session.append({ type: "compaction", tokensBefore: tokens, tokensAfter, ...edit });
}

function save(session: Session, saved: Saved): void {
  // An image that has been deleted must not stand in the way of compacting.
  const bytes = "text" in saved ? Buffer.from(saved.text) : orNothing(() => session.readBlob(saved.blob));
  if (!bytes || statSync(saved.path, { throwIfNoEntry: false })?.size === bytes.length) return;
  makePrivateFolder(dirname(saved.path));
  writeFileSync(saved.path, bytes, { mode: PRIVATE_FILE });
}
