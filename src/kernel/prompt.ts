import { maskAll } from "../permissions/mask.ts";
import { mentionsIn } from "../util/mentions.ts";
import type { Runtime } from "../wrappers/runtime.ts";
import { textPart, type UserMessage } from "./message.ts";

/** A file's path, or an image that has none, such as one that an editor pasted. */
export type Attachment = string | { mime: string; bytes: Uint8Array };

/** What a person sent, before it is a message. */
export interface Prompt {
  text: string;
  attachments: readonly Attachment[];
}

/** Expands a `/command`, and reads what is attached. An unknown `/word` may be a path, so it stays as it is. */
export async function preparePrompt(runtime: Runtime, prompt: Prompt, signal: AbortSignal): Promise<UserMessage> {
  const [, name, args = ""] = /^\/(\S+)(.*)$/s.exec(prompt.text.trim()) ?? [];
  const commands = name === undefined ? [] : await runtime.commands();
  const command = commands.find((known) => known.name.toLowerCase() === name?.toLowerCase());
  const text = (await command?.expand(args.trim(), signal)) ?? prompt.text;
  const mentioned = command ? mentionsIn(text) : [];
  const attached =
    prompt.attachments.length + mentioned.length > 0
      ? await (await import("./attachments.ts")).readAttachments(runtime, prompt.attachments, mentioned, signal)
      : [];
  return { role: "user", source: "person", content: maskAll([textPart(text), ...attached], runtime.keys.values()) };
}
