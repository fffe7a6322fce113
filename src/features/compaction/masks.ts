import { createHash } from "node:crypto";
import { join } from "node:path";
import type { Mask } from "../../kernel/event.ts";
import type { Call, Content, Message, Part } from "../../kernel/message.ts";
import { tokensIn, tokensOfPart } from "../../kernel/tokens.ts";
import { isSummary } from "./summary.ts";

/** A mask that frees fewer tokens is not worth what it hides. */
const LEAST_SAVING = 50;
const LONG_ARGUMENT = 400;

/** Something taken out of the history, and the file in which the model can find it again. */
export type Saved = { path: string } & ({ text: string } | { blob: string });

export type PlannedMask = Mask & { freed: number; saved: Saved };

/** Named by its content, so that what is read and removed many times is stored once. */
export function savedText(folder: string, text: string): Saved {
  return { path: join(folder, `${createHash("sha256").update(text).digest("hex").slice(0, 12)}.txt`), text };
}

/** What a person said, and what must reach the model as it was written. */
export function isVerbatim(message: Message): boolean {
  return message.role === "user" && (message.source === "person" || message.keep === true);
}

/** Masks for a message's bulk: output, attachments, long arguments and images. Output keeps `keepChars`, and with any, images stay. */
export function masksFor(message: Message, index: number, folder: string, keepChars = 0): PlannedMask[] {
  const parts: readonly (Part | Content)[] = message.role === "assistant" ? message.parts : message.content;
  const isOutput = message.role !== "assistant" && !isVerbatim(message) && !isSummary(message);
  const isAttachment = (at: number): boolean => at > 0 && message.role === "user" && message.source === "person";

  function standIn(part: Part | Content, at: number): { text: string; saved: Saved } | undefined {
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
    const mask = tokensOfPart(part) > LEAST_SAVING ? standIn(part, at) : undefined;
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
