import { type Message, textOf } from "../../kernel/message.ts";
import { CHARS_PER_TOKEN, tokensIn } from "../../kernel/tokens.ts";

const SHORTEST_ITEM = 40;
/** What was said is cut this much later than tool output and arguments are. */
const SPEECH_WEIGHT = 8;

/** A conversation as plain text, which any model accepts and a person can read. */
export function transcriptOf(messages: readonly Message[], itemTokens = Number.POSITIVE_INFINITY): string {
  const speech = (message: Message): string => clipped(textOf(message), itemTokens * SPEECH_WEIGHT);
  return messages
    .flatMap((message) => {
      if (message.role === "user") return `[${message.source === "person" ? "user" : "note"}]\n${speech(message)}`;
      if (message.role === "tool") return `[result: ${message.status}]\n${clipped(textOf(message), itemTokens)}`;
      const calls = message.parts.filter((part) => part.type === "call");
      const said = textOf(message) ? [`[assistant]\n${speech(message)}`] : [];
      return [...said, ...calls.map(({ name, input }) => `[call: ${name}] ${clipped(input, itemTokens)}`)];
    })
    .join("\n\n");
}

/** Long items are shortened first, and only then does the middle of the conversation go. */
export function transcriptWithin(messages: readonly Message[], tokens: number): string {
  for (let itemTokens = tokens; itemTokens > SHORTEST_ITEM; itemTokens /= 2) {
    const transcript = transcriptOf(messages, itemTokens);
    if (tokensIn(transcript) <= tokens) return transcript;
  }
  return clipped(transcriptOf(messages, SHORTEST_ITEM), tokens);
}

/** The start and the end of a text, in about that many tokens. */
export function clipped(text: string, tokens: number): string {
  if (text.length <= tokens || tokensIn(text) <= tokens) return text;
  for (let half = Math.floor((tokens * CHARS_PER_TOKEN) / 2); half > 0; half = Math.floor(half * 0.85)) {
    const short = `${text.slice(0, half)}\n[…]\n${text.slice(-half)}`;
    if (tokensIn(short) <= tokens) return short.toWellFormed();
  }
  return "";
}
