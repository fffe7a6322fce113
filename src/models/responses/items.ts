import type OpenAI from "openai";
import { listOf, objectOf } from "../../util/json.ts";
import {
  dataUrl,
  type Entry,
  imagesIn,
  type Piece,
  type SentPart,
  textIn,
  withoutTrailingReasoning,
} from "../protocol/history.ts";

type Item = OpenAI.Responses.ResponseInputItem;

export function toItems(entry: Entry): Item[] {
  if (entry.role === "user") return [{ role: "user", content: entry.content.map(toInput) }];
  if (entry.role === "assistant") return replyItems(withoutTrailingReasoning(entry.parts));
  return entry.results.map(({ call, content }) => ({
    type: "function_call_output",
    call_id: call.id,
    output: imagesIn(content).length > 0 ? content.map(toInput) : textIn(content),
  }));
}

function toInput(piece: Piece): OpenAI.Responses.ResponseInputText | OpenAI.Responses.ResponseInputImage {
  if (piece.type === "text") return { type: "input_text", text: piece.text };
  return { type: "input_image", image_url: dataUrl(piece), detail: "auto" };
}

/** A part's `state` is its item, less what the part itself holds. */
function replyItems(parts: readonly SentPart[]): Item[] {
  const kept = parts.filter((part) => part.type !== "reasoning" || canGoBack(part));
  return kept.map((part) => {
    const { id, ...fields } = objectOf(part.state);
    // An item's id ties it to the reasoning before it, so the two are dropped together.
    const item = kept.length === parts.length ? { id, ...fields } : fields;
    if (part.type === "call") {
      return { ...item, type: "function_call", call_id: part.id, name: part.name, arguments: part.input };
    }
    if (part.type !== "text") return part.state as unknown as Item;
    const content = "id" in item && id ? [{ type: "output_text", text: part.text, annotations: [] }] : part.text;
    return { ...item, type: "message", role: "assistant", content } as Item;
  });
}

/** Nothing is stored on the server, so an id alone would refer to nothing. */
function canGoBack(reasoning: SentPart): boolean {
  const { encrypted_content, content } = objectOf(reasoning.state);
  return Boolean(encrypted_content) || listOf(content).length > 0;
}
