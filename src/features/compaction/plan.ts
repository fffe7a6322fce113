// What a compaction removes, and what it puts in its place. Nothing here changes anything.

import { join } from "node:path";
import { sha256 } from "../../host/hash.ts";
import type { Mask } from "../../kernel/event.ts";
import { type Call, type Content, isFromPerson, type Message, type Part } from "../../kernel/message.ts";
import { CHARS_PER_TOKEN, tokensIn, tokensOf, tokensOfPart } from "../../kernel/tokens.ts";
import { isObject, parseJson } from "../../util/json.ts";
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
/** A message and its position. One that is pinned takes none of the free room, so its `tokens` are 0. */
type Item = { message: Message; index: number; tokens: number };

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
export function planCompaction({ messages, pinned, free, folder, everything }: Situation): Plan {
  const todo = todoStep(messages);
  const masksOf = ({ message, index, tokens }: Item, keepChars: number): PlannedMask[] =>
    tokens === 0 || todo.includes(index) ? [] : masksFor(message, index, folder, keepChars);
  const items = messages.map((message, index) => ({
    message,
    index,
    tokens: pinned.includes(index) ? 0 : tokensOf(message),
  }));
  const leastOf = (item: Item): Item => ({ ...item, tokens: item.tokens - freedBy(masksOf(item, 0)) });

  const start = everything ? items.length : recentStart(items, pinned, free);
  const tokens = Math.round(Math.min(Math.max(free * SUMMARY, SUMMARY_TOKENS.least), SUMMARY_TOKENS.most));
  const prompts = sizeOf(
    items
      .slice(0, start)
      .filter(({ message }) => isVerbatim(message))
      .map(leastOf),
  );
  const earlier = Math.min(prompts, free * EARLIER_PROMPTS) + Math.min(tokens, sizeOf(items.slice(0, start)));
  // The newest reply may be too long to keep beside the earlier prompts and a summary, as with a great deal of reasoning.
  const upTo = earlier + sizeOf(items.slice(start).map(leastOf)) > free ? items.length : start;
  const [old, recent] = [items.slice(0, upTo).map(leastOf), items.slice(upTo)];

  const staysVerbatim = ({ message, index }: Item): boolean => pinned.includes(index) || isVerbatim(message);
  const lost = beyondRoom(old.filter(staysVerbatim), Math.max(free * EARLIER_PROMPTS, LEAST_PROMPT_TOKENS));
  const kept = old.filter((item) => item.index === todo[1] || (staysVerbatim(item) && !lost.has(item)));
  const gain = sizeOf(old) - sizeOf(kept) - tokens;
  const summarises = everything || (sizeOf(old) + sizeOf(recent) > free * TARGET && gain > free * LEAST_GAIN);

  const excess = sizeOf(old) - (summarises ? gain : 0) + sizeOf(recent) - free * FULL;
  const cuts = cutsThatFree(excess, sizeOf(recent), (keepChars) => recent.flatMap((item) => masksOf(item, keepChars)));
  const masks = [...(summarises ? kept : old).flatMap((item) => masksOf(item, 0)), ...cuts];
  const summary = { upTo, kept: kept.map(({ index }) => index), tokens, lost: lost.size };
  return summarises ? { masks, summary } : { masks };
}

/** Where the steps that stay as they are begin. It is never between a call and its result. */
function recentStart(items: readonly Item[], pinned: readonly number[], free: number): number {
  const lastReply = items.findLastIndex(({ message }) => message.role === "assistant");
  let start = items[lastReply + 1]?.message.role === "tool" ? lastReply : Math.max(lastReply + 1, pinned[0] ?? 0);
  let total = sizeOf(items.slice(start));
  for (const { message, index, tokens } of items.slice(0, start).reverse()) {
    total += tokens;
    if (total <= free * RECENT_STEPS && message.role !== "tool") start = index;
  }
  return start;
}

/** The positions of the reply that last set the todo list and of its result, or none. */
function todoStep(messages: readonly Message[]): number[] {
  const result = messages.findLastIndex((message) => message.role === "tool" && message.display?.type === "todo");
  return result < 0 ? [] : [messages.slice(0, result).findLastIndex(({ role }) => role === "assistant"), result];
}

/** When the user's words alone outgrow their room, long pastes go first, then the oldest but for the very first. */
function beyondRoom(verbatim: readonly Item[], room: number): Set<Item> {
  function rank({ message, index, tokens }: Item): number {
    if (message.role === "user" && message.keep) return 3;
    if (tokens > Math.max(room / 4, LEAST_PROMPT_TOKENS / 2)) return 0;
    return index === verbatim[0]?.index ? 2 : 1;
  }
  const inLine = verbatim.filter(({ tokens }) => tokens > 0).sort((a, b) => rank(a) - rank(b));
  let left = sizeOf(inLine);
  const lost = new Set<Item>();
  for (const item of inLine) {
    if (left <= room) break;
    lost.add(item);
    left -= item.tokens;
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
  return masks.reduce((total, { freed }) => total + freed, 0);
}

function sizeOf(items: readonly Item[]): number {
  return items.reduce((total, { tokens }) => total + tokens, 0);
}

/** Named by its content, so that what is read and removed many times is stored once. */
export function savedText(folder: string, text: string): Saved {
  return { path: join(folder, `${sha256(text).slice(0, 12)}.txt`), text };
}

/** What a person said, and what must reach the model as it was written. */
export function isVerbatim(message: Message): boolean {
  return isFromPerson(message) || (message.role === "user" && message.keep === true);
}

/** Masks for a message's bulk: output, attachments, long arguments and images. Output keeps `keepChars`, and with any, images stay. */
function masksFor(message: Message, index: number, folder: string, keepChars: number): PlannedMask[] {
  const parts: readonly (Part | Content)[] = message.role === "assistant" ? message.parts : message.content;
  const isOutput = message.role !== "assistant" && !isVerbatim(message) && !isSummary(message);
  const isAttachment = (at: number): boolean => at > 0 && isFromPerson(message);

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
  const fields = parseJson(input);
  if (!isObject(fields)) return JSON.stringify({ note }); // a call that was cut off is not JSON
  const isLong = (value: unknown): boolean => JSON.stringify(value).length > LONG_ARGUMENT / 2;
  return JSON.stringify(fields, (name, value) => (name && isLong(value) ? note : value));
}
