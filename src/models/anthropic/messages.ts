import type {
  BetaContentBlockParam as Block,
  BetaImageBlockParam as ImageBlock,
  BetaMessageParam as WireMessage,
} from "@anthropic-ai/sdk/resources/beta/messages";
import type { Text } from "../../kernel/message.ts";
import { objectOf, stringOf } from "../../util/json.ts";
import {
  type Entry,
  type Piece,
  type SentPart,
  type SentResult,
  withoutTrailingReasoning,
} from "../protocol/history.ts";

/** User messages in a row stay apart: the server joins them, and joining them here would change one already sent. */
export function toMessage(entry: Entry): WireMessage {
  if (entry.role === "user") return { role: "user", content: entry.content.map(pieceBlock) };
  if (entry.role === "results") return { role: "user", content: entry.results.map(resultBlock) };
  return { role: "assistant", content: withoutTrailingReasoning(entry.parts).flatMap(partBlocks) };
}

function pieceBlock(piece: Piece): Text | ImageBlock {
  if (piece.type === "text") return piece;
  return { type: "image", source: { type: "base64", media_type: piece.mime, data: piece.base64 } };
}

function resultBlock({ call, failed, content }: SentResult): Block {
  return {
    type: "tool_result",
    tool_use_id: call.id,
    content: content.map(pieceBlock),
    ...(failed && { is_error: true }),
  };
}

function partBlocks(part: SentPart): Block[] {
  if (part.type === "call") return [{ type: "tool_use", id: part.id, name: part.name, input: part.args }];
  if (part.type === "text") return /\S/.test(part.text) ? [{ type: "text", text: part.text }] : [];
  const { data, signature } = objectOf(part.state);
  if (part.type === "opaque") return [{ type: "redacted_thinking", data: stringOf(data) }];
  return signature ? [{ type: "thinking", thinking: part.text, signature: stringOf(signature) }] : [];
}
