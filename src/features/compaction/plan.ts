// What a compaction removes, and what it puts in its place. Nothing here changes anything.

import { createHash } from "node:crypto";
import { join } from "node:path";
import type { Mask } from "../../kernel/event.ts";
import type { Call, Content, Message, Part } from "../../kernel/message.ts";
import { CHARS_PER_TOKEN, tokensIn, tokensOf, tokensOfPart } from "../../kernel/tokens.ts";
import { isSummary } from "./summary.ts";

// Shares of the free room: what the window has left after the system prompt, the tools and this turn's prompt.
/** Masking is enough if it gets down to this. Freeing much at once keeps compactions, and so cache misses, rare. */
const TARGET = 0.5;
const RECENT_STEPS = 0.25;
const EARLIER_PROMPTS = 0.5;
const SUMMARY = 0.15;
/** A summary that frees less is not worth its request. */
const LEAST_GAIN = 0.05;
/** Only past this is the newest step cut, which the model has not read yet. */
const FULL = 0.9;

const SUMMARY_TOKENS = { least: 200, most: 4000 };
const LEAST_PROMPT_TOKENS = 500;
const SHORTEST_CUT = 200;
/** A mask that frees fewer tokens is not worth what it hides. */
const LEAST_SAVING = 50;
const LONG_ARGUMENT = 400;

/** Something taken out of the history, and the file in which the model can find it again. */
export type Saved = { path: string } & ({ text: string } | { blob: string });

type PlannedMask = Mask & { freed: number; saved: Saved };

interface Situation {
  messages: readonly Message[];
  /** The positions of this turn's prompt and of what must stay verbatim after it. */
  pinned: readonly number[];
  /** Estimated tokens that the other messages may take. */
  free: number;
  /** Where what is removed will be saved. */
  folder: string;
  /** Summarises all of it, whatever that frees. */
  everything?: boolean;
}

export interface Plan {
  masks: PlannedMask[];
  /** Absent when masks are enough. `lost` counts the user's messages that there was no room to keep. */
  summary?: { upTo: number; kept: number[]; tokens: number; lost: number };
}

/** Decides what to mask, and what to summarise if that is not enough. */
export function planCompaction(situation: Situation): Plan {
  const { messages, free, everything } = situation;
  if (everything) return planAt(situation, messages.length).plan;
  const atRecentSteps = planAt(situation, recentStart(situation));
  if (atRecentSteps.tokens <= free) return atRecentSteps.plan;
  // The newest reply itself is too long, as with a great deal of reasoning.
  const atEnd = planAt(situation, messages.length);
  return (atEnd.tokens < atRecentSteps.tokens ? atEnd : atRecentSteps).plan;
}

/** Keeps the messages from `cut` on. `tokens` is what would be left. */
function planAt(situation: Situation, cut: number): { plan: Plan; tokens: number } {
  const { messages, pinned, free, folder, everything } = situation;
  const todo = todoStep(messages);
  const sizes = messages.map((message, index) => (pinned.includes(index) ? 0 : tokensOf(message)));
  const masksAt = (indices: readonly number[], keepChars: number): PlannedMask[] =>
    indices.flatMap((index) => {
      const message = messages[index];
      const mayMask = message && !pinned.includes(index) && !todo.includes(index);
      return mayMask ? masksFor(message, index, folder, keepChars) : [];
    });
  const sizeOf = (indices: readonly number[]): number => sum(indices.map((index) => sizes[index] ?? 0));
  const positions = [...messages.keys()];
  const [old, recent] = [positions.slice(0, cut), positions.slice(cut)];

  const oldMasks = masksAt(old, 0);
  for (const { message, freed } of oldMasks) sizes[message] = (sizes[message] ?? 0) - freed;

  const verbatim = old.filter((index) => pinned.includes(index) || (messages[index] && isVerbatim(messages[index])));
  const lost = beyondRoom(verbatim, sizes, messages, Math.max(free * EARLIER_PROMPTS, LEAST_PROMPT_TOKENS));
  const kept = [...verbatim.filter((index) => !lost.has(index)), ...todo.slice(1).filter((index) => index < cut)];
  kept.sort((a, b) => a - b);
  const tokens = Math.round(Math.min(Math.max(free * SUMMARY, SUMMARY_TOKENS.least), SUMMARY_TOKENS.most));
  const summarised = sizeOf(kept) + tokens;
  const summarises = everything || (sum(sizes) > free * TARGET && sizeOf(old) - summarised > free * LEAST_GAIN);

  const uncut = (summarises ? summarised : sizeOf(old)) + sizeOf(recent);
  const cuts = cutsThatFree(uncut - free * FULL, sizeOf(recent), (keepChars) => masksAt(recent, keepChars));
  const plan = summarises
    ? {
        masks: [...oldMasks.filter(({ message }) => kept.includes(message)), ...cuts],
        summary: { upTo: cut, kept, tokens, lost: lost.size },
      }
    : { masks: [...oldMasks, ...cuts] };
  return { plan, tokens: uncut - freedBy(cuts) };
}

/** Where the steps that stay as they are begin. It is never between a call and its result. */
function recentStart({ messages, pinned, free }: Situation): number {
  const lastReply = messages.findLastIndex(({ role }) => role === "assistant");
  const unread = messages[lastReply + 1]?.role === "tool" ? lastReply : Math.max(lastReply + 1, pinned[0] ?? 0);
  let start = unread;
  let tokens = 0;
  for (const [index, message] of [...messages.entries()].reverse()) {
    if (!pinned.includes(index)) tokens += tokensOf(message);
    if (index < unread && tokens > free * RECENT_STEPS) break;
    if (index < unread && message.role !== "tool") start = index;
  }
  return start;
}

/** The positions of the reply that last set the todo list and of its result, or none. */
function todoStep(messages: readonly Message[]): number[] {
  const result = messages.findLastIndex((message) => message.role === "tool" && message.display?.type === "todo");
  return result < 0 ? [] : [messages.slice(0, result).findLastIndex(({ role }) => role === "assistant"), result];
}

/** When the user's words alone outgrow their room, long pastes go first, then the oldest but for the very first. */
function beyondRoom(verbatim: number[], sizes: number[], messages: readonly Message[], room: number): Set<number> {
  const size = (index: number): number => sizes[index] ?? 0;
  const rank = (index: number): number => {
    const message = messages[index];
    if (message?.role === "user" && message.keep) return 3;
    if (size(index) > Math.max(room / 4, LEAST_PROMPT_TOKENS / 2)) return 0;
    return index === verbatim[0] ? 2 : 1;
  };
  const lost = new Set<number>();
  let total = sum(verbatim.map(size));
  for (const index of verbatim.filter(size).sort((a, b) => rank(a) - rank(b) || a - b)) {
    if (total <= room) break;
    lost.add(index);
    total -= size(index);
  }
  return lost;
}

/** The gentlest cuts that free `needed` tokens, or the hardest if none does. */
function cutsThatFree(needed: number, tokens: number, cutTo: (keepChars: number) => PlannedMask[]): PlannedMask[] {
  if (needed <= 0) return [];
  for (let keep = (tokens - needed) * CHARS_PER_TOKEN; keep >= SHORTEST_CUT; keep *= 0.8) {
    const cuts = cutTo(Math.floor(keep));
    if (freedBy(cuts) >= needed) return cuts;
  }
  return cutTo(0);
}

function freedBy(masks: readonly PlannedMask[]): number {
  return sum(masks.map(({ freed }) => freed));
}

function sum(numbers: readonly number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}

/** Named by its content, so that what is read and removed many times is stored once. */
export function savedText(folder: string, text: string): Saved {
  return { path: join(folder, `${createHash("sha256").update(text).digest("hex").slice(0, 12)}.txt`), text };
}

/** What a person said, and what must reach the model as it was written. */
export function isVerbatim(message: Message): boolean {
  return message.role === "user" && (message.source === "person" || message.keep === true);
}

/** Masks for a message's bulk: output, attachments, long arguments and images. Output keeps `keepChars`, and with any, images stay. */
function masksFor(message: Message, index: number, folder: string, keepChars: number): PlannedMask[] {
  const parts: readonly (Part | Content)[] = message.role === "assistant" ? message.parts : message.content;
  const isOutput = message.role !== "assistant" && !isVerbatim(message) && !isSummary(message);
  const isAttachment = (at: number): boolean => at > 0 && message.role === "user" && message.source === "person";

  function replacementFor(part: Part | Content, at: number): { text: string; saved: Saved } | undefined {
    if (part.type === "media" && keepChars === 0) {
      const path = join(folder, `${part.blob.slice(0, 12)}.${part.mime.split("/")[1]}`.replace(/[^\w.]/g, ""));
      return { text: `[Image removed to save space. It is in ${path}]`, saved: { path, blob: part.blob } };
    }
    if (part.type === "call" && part.input.length > LONG_ARGUMENT + keepChars) {
      const saved = savedText(folder, part.input);
      return { text: withoutLongArguments(part, saved.path), saved };
    }
    if (part.type === "text" && (isOutput || isAttachment(at)) && part.text.length > keepChars) {
      const saved = savedText(folder, part.text);
      return { text: shortened(part.text, keepChars, saved.path), saved };
    }
    return undefined;
  }

  return parts.flatMap((part, at) => {
    const mask = tokensOfPart(part) > LEAST_SAVING ? replacementFor(part, at) : undefined;
    if (!mask) return [];
    const freed = (part.type === "call" ? tokensIn(part.input) : tokensOfPart(part)) - tokensIn(mask.text);
    return freed >= LEAST_SAVING ? [{ message: index, part: at, freed, ...mask }] : [];
  });
}

function shortened(text: string, keepChars: number, path: string): string {
  if (keepChars === 0) return `[Output removed to save space. It is in ${path}]`;
  const half = Math.ceil(keepChars / 2);
  const note = `[The middle was cut to fit the context window. Read it in small ranges from ${path}]`;
  return `${text.slice(0, half)}\n${note}\n${text.slice(-half)}`.toWellFormed();
}

/** The result is still a JSON object, as every provider demands, and keeps short arguments such as a path. */
function withoutLongArguments({ input }: Call, path: string): string {
  const note = `[Removed from the history to save space. The whole call is in ${path}]`;
  try {
    const fields = input.trimStart().startsWith("{") ? Object.entries(JSON.parse(input)) : [["note", input]];
    const isLong = (value: unknown): boolean => JSON.stringify(value).length > LONG_ARGUMENT / 2;
    return JSON.stringify(Object.fromEntries(fields.map(([name, value]) => [name, isLong(value) ? note : value])));
  } catch {
    return JSON.stringify({ note }); // a call that was cut off is not JSON
  }
}
