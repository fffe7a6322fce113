import { type Content, type Message, textPart } from "../kernel/message.ts";
import { ModelError } from "../util/errors.ts";
import type { Adapter } from "./wire.ts";

const LEFT_OUT = textPart("[Image left out: the server refused it]");

/**
 * An image that a server refuses, as damaged, too large or beyond its model, would fail every later request too.
 * So the request is made again without its images and, if that works, they stay out. A later image is tried afresh.
 */
export function survivingRefusedImages(ask: Adapter, warn: (text: string) => void): Adapter {
  let refused = new Set<string>();
  return async (request, stream) => {
    const messages = without(refused, request.messages);
    try {
      return await ask({ ...request, messages }, stream);
    } catch (error) {
      if (!blamesImage(error)) throw error;
      const suspects = new Set([...refused, ...messages.flatMap(imagesOf)]);
      if (suspects.size === refused.size) throw error;
      const reply = await ask({ ...request, messages: without(suspects, messages) }, stream);
      refused = suspects;
      warn(`The server refused an image, so the model went on without the images so far: ${error.message}`);
      return reply;
    }
  };
}

function blamesImage(error: unknown): error is ModelError {
  if (!(error instanceof ModelError)) return false;
  // Ollama and llama.cpp answer 500 for a model that cannot see.
  if (error.kind === "transient") return /image input/i.test(error.message);
  return (error.kind === "invalid" || error.kind === "unknown_model") && /image|multi-?modal/i.test(error.message);
}

function imagesOf(message: Message): string[] {
  return message.role === "assistant"
    ? []
    : message.content.flatMap((part) => (part.type === "media" ? part.blob : []));
}

function without(blobs: ReadonlySet<string>, messages: readonly Message[]): readonly Message[] {
  if (blobs.size === 0) return messages;
  const kept = (part: Content): Content => (part.type === "media" && blobs.has(part.blob) ? LEFT_OUT : part);
  return messages.map((message) =>
    message.role === "assistant" ? message : { ...message, content: message.content.map(kept) },
  );
}
