import type { CallToolResult, ContentBlock, ReadResourceResult } from "@modelcontextprotocol/client";
import { type Content, textPart } from "../../kernel/message.ts";
import { messageOf } from "../../util/errors.ts";
import type { KeepImage } from "./types.ts";

const MAX_IMAGES = 20;

/** Text, or bytes in base64. */
export type Piece = string | { base64: string; mime: string };

export function piecesOfResult({ content = [], structuredContent }: CallToolResult): Piece[] {
  const pieces = content.flatMap(piecesOfBlock);
  if (structuredContent === undefined) return pieces;
  const json = JSON.stringify(structuredContent);
  // Servers are meant to repeat it as text, and the model needs it only once.
  return pieces.some((piece) => typeof piece === "string" && compacted(piece) === json) ? pieces : [...pieces, json];
}

export function piecesOfBlock(block: ContentBlock): Piece[] {
  switch (block.type) {
    case "text":
      return [block.text];
    case "resource":
      return piecesOfResource(block.resource);
    case "resource_link":
      return [`Resource ${block.uri}: ${block.description ?? block.name}`];
    default:
      return [{ base64: block.data, mime: block.mimeType }];
  }
}

export function piecesOfResource(resource: ReadResourceResult["contents"][number]): Piece[] {
  const heading = `Resource ${resource.uri}:`;
  if ("text" in resource) return [`${heading}\n${resource.text}`];
  const { blob, mimeType: mime = "application/octet-stream" } = resource;
  const isText = /^text\/|[/+](json|xml)$/.test(mime);
  return isText ? [`${heading}\n${Buffer.from(blob, "base64").toString()}`] : [heading, { base64: blob, mime }];
}

/** What cannot be shown to the model is named, so that it knows something was there. */
export function contentOf(pieces: readonly Piece[], hide: (text: string) => string, keep: KeepImage): Content[] {
  let images = 0;
  const content = pieces.filter(Boolean).map((piece): Content => {
    if (typeof piece === "string") return textPart(hide(piece));
    const bytes = Buffer.from(piece.base64, "base64");
    try {
      if (!piece.mime.startsWith("image/")) throw new Error("only text and images can be shown");
      if (++images > MAX_IMAGES) throw new Error(`a result may have ${MAX_IMAGES} images`);
      return { type: "media", ...keep(bytes) };
    } catch (error) {
      return textPart(`[${piece.mime}, ${bytes.length} bytes, left out: ${messageOf(error)}]`);
    }
  });
  return content.length > 0 ? content : [textPart("(no output)")];
}

function compacted(text: string): string | undefined {
  try {
    return JSON.stringify(JSON.parse(text));
  } catch {
    return undefined;
  }
}
