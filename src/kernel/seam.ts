import type { TurnResult } from "./outcome.ts";

/** A place where the kernel hands over, such as asking the model or acting on a call. */
export type Seam<In, Out> = (input: In, signal: AbortSignal) => Promise<Out>;

/** Adds one behaviour round a seam. */
export type Wrapper<In, Out> = (next: Seam<In, Out>) => Seam<In, Out>;

/** A file's path, or an image that has none, such as one that an editor pasted. */
export type Attachment = string | { mime: string; bytes: Uint8Array };

/** What a person sent, before it is a message. */
export interface Prompt {
  text: string;
  attachments: readonly Attachment[];
}

export type Ending = Pick<TurnResult, "status" | "text" | "error">;

/** The first wrapper is the outermost. */
export function wrap<In, Out>(
  wrappers: readonly (Wrapper<In, Out> | undefined)[],
  inner: Seam<In, Out>,
): Seam<In, Out> {
  return wrappers.reduceRight((next: Seam<In, Out>, wrapper) => wrapper?.(next) ?? next, inner);
}
