// The kernel's steps in a turn: making a message of the prompt, and a result of whatever follows.

import { existsSync } from "node:fs";
import { isFolder } from "../host/files.ts";
import { imageType, whyUnsendable } from "../host/image.ts";
import { maskAll, maskRecord } from "../host/mask.ts";
import { realPath, shownPath, withHome } from "../host/paths.ts";
import { isSecret } from "../host/protected-paths.ts";
import { checkArgument, LimitError, messageOf } from "../util/errors.ts";
import { mentionsIn } from "../util/mentions.ts";
import type { Kernel } from "./compose.ts";
import { TURN_TITLE_LENGTH } from "./event.ts";
import type { Command } from "./extension.ts";
import type { FeatureHost } from "./feature.ts";
import { type Content, type Reply, textPart, type UserMessage } from "./message.ts";
import type { TurnResult } from "./outcome.ts";
import type { Attachment, Ending, Prompt } from "./seam.ts";
import type { Session } from "./session/session.ts";
import type { Action, Live } from "./tool.ts";

const MAX_ATTACHMENTS = 50;

/** Makes every turn end in exactly one result, whatever goes wrong in it. */
export async function finishTurn(
  { host, parts, denied }: Kernel,
  title: string,
  work: (signal: AbortSignal) => Promise<Ending>,
  signal: AbortSignal,
): Promise<TurnResult> {
  const { budget, keys, main } = host;
  const { session } = main;
  const start = Date.now();
  budget.startTurn();
  denied.length = 0;
  // Masked before it is cut, since half a key would not be found.
  const shortTitle = maskAll(title, keys.values()).slice(0, TURN_TITLE_LENGTH).toWellFormed();
  const leftovers = new AbortController();
  let ending: Ending;
  try {
    session.append({ type: "turn_start", title: shortTitle });
    signal.throwIfAborted();
    ending = await work(AbortSignal.any([signal, leftovers.signal]));
  } catch (error) {
    leftovers.abort(); // a failed turn must not leave its queued calls to run
    ending = stoppedBy(error, session, signal);
  }
  const { status, text, error } = ending;
  let result: TurnResult = {
    type: "result",
    status,
    text,
    sessionId: session.id,
    usage: budget.usage,
    costUsd: budget.costUsd === 0 && !main.model().hasPrice ? null : budget.costUsd,
    changedFiles: [],
    lost: [],
    denied: [...denied],
    verification: null,
    ...(error !== undefined && { error }),
  };
  try {
    for (const part of parts.toReversed()) result = { ...result, ...part.report?.(result) };
    result = maskRecord(result, keys.values());
    for (const part of parts) await part.turnEnd?.(structuredClone(result));
    session.append({ type: "turn_end", result, ms: Date.now() - start });
    session.sync();
    return result;
  } catch (failure) {
    return { ...result, status: "failed", error: result.error ?? messageOf(failure) };
  }
}

function stoppedBy(error: unknown, session: Session, signal: AbortSignal): Ending {
  const last = session.records().at(-1);
  if (signal.aborted) return { status: "aborted", text: last?.type === "partial" ? last.text : "" };
  return { status: error instanceof LimitError ? "limit" : "failed", text: "", error: messageOf(error) };
}

export function endingOf({ stop, stopReason }: Reply, text: string): Ending {
  if (stop === "end") return { status: "done", text };
  if (stop === "length") return { status: "failed", text, error: "The reply was cut off at the model's output limit." };
  const what = stopReason ? `The provider blocked the reply (${stopReason}).` : "The model refused to answer.";
  return { status: "failed", text, error: `${what} If it happens again, use /rewind, a new session or another model.` };
}

/** The features' commands. Of two with one name, the outer is used. */
export async function commandsOf({ parts }: Kernel): Promise<Command[]> {
  const all = (await Promise.all(parts.map((part) => part.commands?.() ?? []))).flat();
  const byName = new Map(all.toReversed().map((command) => [command.name.toLowerCase(), command]));
  return all.filter((command) => byName.get(command.name.toLowerCase()) === command);
}

/** Expands a `/command`, and reads what is attached. An unknown `/word` may be a path, so it stays as it is. */
export async function expandPrompt(kernel: Kernel, prompt: Prompt, signal: AbortSignal): Promise<UserMessage> {
  const [, name, argument = ""] = /^\/(\S+)(.*)$/s.exec(prompt.text.trim()) ?? [];
  const commands = name === undefined ? [] : (await commandsOf(kernel)).filter((known) => "expand" in known);
  const command = commands.find((known) => known.name.toLowerCase() === name?.toLowerCase());
  if (command) checkArgument(`/${command.name}`, command.takes, argument);
  const text = (await command?.expand(argument.trim(), signal)) ?? prompt.text;
  const attached = await readAttachments(kernel.host, prompt.attachments, command ? mentionsIn(text) : [], signal);
  return { role: "user", source: "person", content: [textPart(text), ...attached] };
}

/**
 * Reads files as the model's own tools would. What the user `chose` needs no further yes unless it is a secret;
 * what a command's file merely `mentioned` is read only if the rules allow it outright.
 */
async function readAttachments(
  host: FeatureHost,
  chosen: readonly Attachment[],
  mentioned: readonly string[],
  signal: AbortSignal,
): Promise<Content[]> {
  const { paths, policy, main } = host;
  const { session, warn } = main;
  const live: Live = { callId: "", signal, progress() {}, request: async () => "Not allowed for an attachment." };
  const done = new Set<string>();

  async function refusalOf({ effects }: Action, path: string, isChosen: boolean): Promise<string | undefined> {
    // As in ask mode, where nothing outside the workspace is read unasked.
    const verdict = await policy.judge(effects, host.mode() === "yolo" ? "yolo" : "ask", signal);
    const waived = verdict.decision === "ask" && isChosen && !isSecret(paths, path);
    return verdict.decision === "allow" || waived ? undefined : verdict.reason;
  }

  async function read(given: string, isChosen: boolean): Promise<Content[]> {
    const path = realPath(paths.workspace, withHome(paths.home, given));
    // `@someone` is not a file.
    if (!existsSync(path) || done.has(path)) return [];
    if (done.add(path).size > MAX_ATTACHMENTS) throw new Error(`A message takes at most ${MAX_ATTACHMENTS} files.`);
    const tool = main.tools().find(({ name }) => name === (isFolder(path) ? "list_files" : "read_file"));
    if (!tool) return [];
    const action = await tool.plan({ path } as never, signal);
    const refusal = await refusalOf(action, path, isChosen);
    if (refusal) throw new Error(refusal);
    const { content } = await host.perform("attachment", action.effects, () => action.run(live), signal);
    const label = `Attached: ${shownPath(paths.workspace, path)}`;
    return typeof content === "string" ? [textPart(`${label}\n${content}`)] : [textPart(label), ...content];
  }

  function image(bytes: Uint8Array): Content {
    const kept = keepImage(session, Buffer.from(bytes));
    if (!main.model().seesImages) warn(`An image is not shown: ${main.model().id} cannot see images.`);
    return { type: "media", ...kept };
  }

  const content: Content[] = [];
  for (const [index, attachment] of [...chosen, ...mentioned].entries()) {
    try {
      if (typeof attachment === "string") content.push(...(await read(attachment, index < chosen.length)));
      else content.push(image(attachment.bytes));
    } catch (error) {
      signal.throwIfAborted();
      const name = typeof attachment === "string" ? attachment : "An image";
      const text = `${name} is not attached: ${messageOf(error).replace(/\.$/, "")}.`;
      warn(text);
      content.push(textPart(`[${text}]`)); // or the model may answer as if it had seen it
    }
  }
  return content;
}

/** Stores an image that came with no file, such as a pasted one or a server's, or throws why it cannot be sent. */
export function keepImage(session: Session, bytes: Buffer): { mime: string; blob: string } {
  const type = imageType(bytes);
  const reason = type ? whyUnsendable(bytes, type) : "it is not a PNG, JPEG, GIF or WebP image";
  if (reason) throw new Error(reason);
  return { mime: `image/${type}`, blob: session.putBlob(bytes) };
}
