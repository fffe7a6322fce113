import type { Content, Part } from "@google/genai/web";
import { objectOf, stringOf } from "../../util/json.ts";
import {
  type Entry,
  imagesAfter,
  imagesIn,
  type Piece,
  PLACEHOLDER_SIGNATURE,
  type SentPart,
  type SentResult,
  textIn,
} from "../protocol/history.ts";

export function toContents(entry: Entry, version: number): Content[] {
  if (entry.role === "user") return [{ role: "user", parts: entry.content.map(toPart) }];
  if (entry.role === "assistant") return [{ role: "model", parts: modelParts(entry.parts, version >= 3) }];
  const results = { role: "user", parts: entry.results.map((result) => response(result, version >= 3)) };
  const images = version >= 3 ? [] : imagesAfter(entry.results);
  return images.length > 0 ? [results, { role: "user", parts: images.map(toPart) }] : [results];
}

function toPart(piece: Piece): Part {
  return piece.type === "text" ? { text: piece.text } : { inlineData: { mimeType: piece.mime, data: piece.base64 } };
}

function modelParts(parts: readonly SentPart[], checksSignatures: boolean): Part[] {
  const firstCall = parts.find((part) => part.type === "call");
  return parts.flatMap((part): Part[] => {
    const placeholder = checksSignatures && part === firstCall ? PLACEHOLDER_SIGNATURE : undefined;
    const thoughtSignature = field(part, "thoughtSignature") ?? placeholder;
    if (part.type === "call") {
      return [{ functionCall: { id: field(part, "id"), name: part.name, args: part.args }, thoughtSignature }];
    }
    if (part.type === "text") return [{ text: part.text, thoughtSignature }];
    if (part.type === "opaque") return [{ text: "", thoughtSignature }];
    return thoughtSignature ? [{ text: part.text, thought: true, thoughtSignature }] : [];
  });
}

/** Output goes as a string, since a `$ref` key in a structured result would be read as a reference to media. */
function response({ call, failed, content }: SentResult, holdsImages: boolean): Part {
  const images = holdsImages ? imagesIn(content) : [];
  return {
    functionResponse: {
      id: field(call, "id"),
      name: call.name,
      response: { [failed ? "error" : "output"]: textIn(content) || "See the image." },
      ...(images.length > 0 && { parts: images.map(toPart) }),
    },
  };
}

function field(part: SentPart, name: "id" | "thoughtSignature"): string | undefined {
  return stringOf(objectOf(part.state)[name]) || undefined;
}
