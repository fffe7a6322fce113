// Carries out a compaction, in one entry of the log. What it removes is saved in `folder`.

import { writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { makePrivateFolder, orNothing, PRIVATE_FILE, statsOf } from "../../host/files.ts";
import type { CompactionRecord, Mask } from "../../kernel/event.ts";
import type { FeatureLoop } from "../../kernel/feature.ts";
import { type Message, textOf } from "../../kernel/message.ts";
import { compacted } from "../../kernel/session/history.ts";
import type { Session } from "../../kernel/session/session.ts";
import { measure, tokensOf } from "../../kernel/tokens.ts";
import { isVerbatim, planCompaction, type Saved, savedText } from "./plan.ts";
import { askForNotes, summaryOf, transcriptOf } from "./summary.ts";

/** Claude refuses thinking whose signature was made for a different start of the conversation. */
const BINDS_STATE = /^anthropic:|claude/i;
/** When a long prompt leaves little below the threshold, the work may use this share of what the window has left. */
const LEAST_ROOM = 0.6;
const LEAST_REPLY_TOKENS = 200;
const ADVICE = "Use a model with a larger window, or give --context-window if this one has more.";

export interface Goal {
  folder: string;
  window: number;
  threshold: number;
  /** The user asked for it, so all is summarised however much room is left. The summary keeps what bears on `focus`. */
  asked?: { focus: string | undefined };
}

/** Resolves to false if there was nothing worth removing. */
export async function compact(loop: FeatureLoop, goal: Goal, signal: AbortSignal): Promise<boolean> {
  const { session } = loop;
  const { folder, window, threshold, asked } = goal;
  const messages = session.messages();
  const pinned = asked ? [] : pinnedIn(messages);
  const { tokens, estimate, fixed } = measure(session);
  const prompt = tokensAt(messages, pinned);
  if (!asked) refuseOversized(loop, folder, prompt);

  // In estimated tokens, which the server's own counts have shown to be off by `scale`.
  const [scale, floor] = [tokens / estimate, fixed + prompt];
  const free = Math.max(threshold / scale - floor, (window / scale - floor) * LEAST_ROOM, 0);
  if (!asked && estimate <= floor + free) return false;
  const plan = planCompaction({ messages, pinned, free, folder, everything: asked !== undefined });
  for (const { saved } of plan.masks) save(session, saved);
  const masks = plan.masks.map(({ message, part, text }) => ({ message, part, text }));
  if (!plan.summary) {
    if (masks.length > 0) record(session, { method: "mask", upTo: 0, masks });
    return masks.length > 0;
  }

  const { upTo, kept, lost, tokens: length } = plan.summary;
  const old = messages.slice(0, upTo);
  const path = save(session, savedText(folder, transcriptOf(old)));
  const room = { window: window / scale, summary: length };
  const { notes, ...spent } = await askForNotes(loop, old, room, asked?.focus, signal);
  const summary = summaryOf(old, notes, length, path);
  record(session, { method: notes ? "summary" : "fallback", upTo, summary, kept, masks, ...spent });
  const outgrown = `Your own messages have outgrown the context window, so ${lost} of the earlier ones now reach the model`;
  if (lost > 0) loop.warn(`${outgrown} only through the summary. Put lasting rules in AGENTS.md.`);
  return true;
}

/** Throws if a message that has had no reply makes up that share of a request which the server refused. */
export function refuseUnsendable(session: Session, folder: string, refusal: Error, share: number): void {
  const messages = session.messages();
  const lastReply = messages.findLastIndex(({ role }) => role === "assistant");
  const unanswered = pinnedIn(messages).filter((index) => index > lastReply);
  if (tokensAt(messages, unanswered) < measure(session).estimate * share) return;
  const outcome = setAside(session, folder);
  throw new Error(`The message is too long for the model's context window. ${outcome} (${refusal.message})`);
}

/** Throws if no compaction could make room for a prompt of that many tokens. */
function refuseOversized({ session, model }: FeatureLoop, folder: string, prompt: number): void {
  const [{ fixed }, window] = [measure(session), model().contextWindow];
  const room = window - fixed - LEAST_REPLY_TOKENS;
  if (room <= 0) throw new Error(`The system prompt and tools take about ${fixed} tokens of ${window}. ${ADVICE}`);
  if (prompt <= room) return;
  const sizes = `it has about ${prompt} tokens, and a context window of ${window} has room for ${room}`;
  throw new Error(`The message is too long: ${sizes}. ${setAside(session, folder)} ${ADVICE}`);
}

/** Takes the longest message of this turn out of the history, so that later turns do not fail for it too. */
function setAside(session: Session, folder: string): string {
  const messages = session.messages();
  const [index = -1] = pinnedIn(messages).sort((a, b) => tokensAt(messages, [b]) - tokensAt(messages, [a]));
  const message = messages[index];
  if (message?.role !== "user") return "";
  const path = save(session, savedText(folder, textOf(message)));
  const note = `[This message was too long for the context window, and was not answered. It is in ${path}]`;
  const masks = message.content.map((_, part): Mask => ({ message: index, part, text: part === 0 ? note : "[…]" }));
  record(session, { method: "mask", upTo: 0, masks });
  return `It was taken out of the conversation and saved in ${path}.`;
}

/** The positions of this turn's prompt, and of what the user has added since. */
function pinnedIn(messages: readonly Message[]): number[] {
  const prompt = messages.findLastIndex((message) => message.role === "user" && message.kind === "prompt");
  const start = Math.max(0, prompt);
  return messages.flatMap((message, at) => (at === start || (at > start && isVerbatim(message)) ? at : []));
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

/** Returns its path. */
function save(session: Session, saved: Saved): string {
  const { path } = saved;
  // An image that has been deleted must not stand in the way of compacting.
  const bytes = "text" in saved ? Buffer.from(saved.text) : orNothing(() => session.readBlob(saved.blob));
  if (bytes && statsOf(path)?.size !== bytes.length) {
    makePrivateFolder(dirname(path));
    writeFileSync(path, bytes, { mode: PRIVATE_FILE });
  }
  return path;
}
