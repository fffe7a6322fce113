import type { Message } from "../../../core/message.ts";
import { textOf } from "../../../core/message.ts";
import { plural } from "../../text/figures.ts";
import type { Transcript } from "./transcript.ts";

const RECENT = { prompts: 3, messages: 60 };

/** Shows the end of a resumed conversation as it looked the first time. */
export async function replay(messages: readonly Message[], transcript: Transcript): Promise<void> {
  if (messages.length === 0) return;
  await transcript.loadMarkdown();
  const prompts = messages.flatMap((message, index) =>
    message.role === "user" && message.source === "person" ? [index] : [],
  );
  const first = Math.max(prompts.at(-RECENT.prompts) ?? 0, messages.length - RECENT.messages);
  const earlier = prompts.filter((index) => index < first).length;
  if (earlier > 0) transcript.note(`… ${plural(earlier, "earlier prompt")}`);
  for (const message of messages.slice(first)) {
    if (message.role === "tool") transcript.result(message);
    else if (message.role === "assistant") transcript.reply(textOf(message));
    // Parts after the first are attached files.
    else if (message.source === "person")
      transcript.prompt(textOf({ ...message, content: message.content.slice(0, 1) }));
  }
}
