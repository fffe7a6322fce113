import { fileURLToPath } from "node:url";
import { type ContentBlock, RequestError } from "@agentclientprotocol/sdk";
import type { Attachment, Prompt } from "../../kernel/seam.ts";
import { fenced } from "../../util/escape.ts";
import { mentionsIn } from "../../util/mentions.ts";

export function promptFrom(blocks: readonly ContentBlock[]): Prompt {
  let sentence = "";
  const quoted: string[] = [];
  const attachments: Attachment[] = [];
  for (const block of blocks) {
    if (block.type === "audio") throw invalid("a prompt cannot hold audio.");
    const resource = block.type === "resource" ? block.resource : undefined;
    const link = linkTo(block.type === "resource_link" ? block.uri : (resource?.uri ?? ""));
    const words = block.type === "text" ? block.text : link.words;
    // Editors cut a sentence into blocks at each mention.
    sentence += /\S$/.test(sentence) && /^\S/.test(words) ? ` ${words}` : words;
    if (block.type === "text") attachments.push(...mentionsIn(words));
    else if (block.type === "image") attachments.push(imageOf(block.mimeType, block.data));
    // The editor's text may be a selection or not yet saved, so the file is not read in its place.
    else if (resource && "text" in resource) quoted.push(`From the editor, ${words}:\n${fenced(resource.text)}`);
    else if (resource?.mimeType?.startsWith("image/")) attachments.push(imageOf(resource.mimeType, resource.blob));
    else if (link.path) attachments.push(link.path);
  }
  const text = [sentence, ...quoted].join("\n\n").trim();
  if (!text && attachments.length === 0) throw invalid("the prompt is empty.");
  return { text: text || "See the image.", attachments };
}

function linkTo(uri: string): { words: string; path?: string } {
  try {
    const path = fileURLToPath(uri);
    return { words: path + new URL(uri).hash, path };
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
