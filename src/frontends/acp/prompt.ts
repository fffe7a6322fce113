import { fileURLToPath } from "node:url";
import { type ContentBlock, RequestError } from "@agentclientprotocol/sdk";
import { mentionsIn } from "../../util/mentions.ts";
import { fenced } from "./calls.ts";

type Attachment = string | { mime: string; bytes: Uint8Array };
/** What one block adds: words in its place, text after the prompt, and attachments. */
type Piece = { words?: string; context?: string; attachments?: Attachment[] };

export function promptFrom(blocks: readonly ContentBlock[]): { text: string; attachments: Attachment[] } {
  const pieces = blocks.map(pieceOf);
  const attachments = pieces.flatMap((piece) => piece.attachments ?? []);
  // Editors cut a sentence into blocks at each mention.
  const words = pieces.flatMap((piece) => piece.words || []);
  const sentence = words.map((part, at) =>
    /\S/.test(words[at - 1]?.at(-1) ?? "") && /^\S/.test(part) ? ` ${part}` : part,
  );
  const text = [sentence.join(""), ...pieces.flatMap((piece) => piece.context ?? [])].join("\n\n").trim();
  if (!text && attachments.length === 0) throw invalid("the prompt is empty.");
  return { text: text || "See the image.", attachments };
}

function pieceOf(block: ContentBlock): Piece {
  switch (block.type) {
    case "text":
      return { words: block.text, attachments: mentionsIn(block.text) };
    case "image":
      return { attachments: [imageOf(block.mimeType, block.data)] };
    case "resource_link":
      return linkTo(block.uri);
    case "resource": {
      const { resource } = block;
      const { words } = linkTo(resource.uri);
      // The editor's text may be a selection or not yet saved, so the file is not read in its place.
      if ("text" in resource) return { words, context: `From the editor, ${words}:\n${fenced(resource.text)}` };
      if (!resource.mimeType?.startsWith("image/")) return linkTo(resource.uri);
      return { words, attachments: [imageOf(resource.mimeType, resource.blob)] };
    }
    default:
      throw invalid(`a prompt cannot hold ${block.type}.`);
  }
}

function linkTo(uri: string): Piece {
  try {
    const path = fileURLToPath(uri);
    return { words: path + new URL(uri).hash, attachments: [path] };
  } catch {
    return { words: uri }; // not a file on this machine
  }
}

function imageOf(mime: string, base64: string): Attachment {
  return { mime, bytes: Buffer.from(base64, "base64") };
}

export function invalid(reason: string): RequestError {
  return RequestError.invalidParams(undefined, reason);
}
