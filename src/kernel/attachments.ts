import { existsSync } from "node:fs";
import { folderTeller } from "../features/instructions/index.ts";
import { isFolder } from "../host/look.ts";
import { realPath, shownPath, withHome } from "../host/paths.ts";
import { isSecret } from "../host/protected-paths.ts";
import { messageOf } from "../util/errors.ts";
import { keepImage } from "../wrappers/keep-image.ts";
import type { Runtime } from "../wrappers/runtime.ts";
import { type Content, textPart } from "./message.ts";
import type { Attachment } from "./prompt.ts";
import type { Action, Live } from "./tool.ts";

const MAX_ATTACHMENTS = 50;

/**
 * Reads files as the model's own tools would. What the user `chose` needs no further yes unless it is a secret;
 * what a command's file merely `mentioned` is read only if the rules allow it outright.
 */
export async function readAttachments(
  runtime: Runtime,
  chosen: readonly Attachment[],
  mentioned: readonly string[],
  signal: AbortSignal,
): Promise<Content[]> {
  const { paths, policy, session } = runtime;
  const warn = (text: string): void => runtime.emit({ type: "notice", level: "warning", text });
  const tellOfFolders = folderTeller(runtime);
  const live: Live = { callId: "", signal, progress() {}, request: async () => "Not allowed for an attachment." };
  const done = new Set<string>();

  async function refusalOf({ effects }: Action, path: string, isChosen: boolean): Promise<string | undefined> {
    const verdict = await policy.judge(effects, runtime.mode(), signal);
    const waived = verdict.decision === "ask" && isChosen && !isSecret(paths, path);
    return verdict.decision === "allow" || waived ? undefined : verdict.reason;
  }

  async function read(given: string, isChosen: boolean): Promise<Content[]> {
    const path = realPath(paths.workspace, withHome(paths.home, given));
    // `@someone` is not a file.
    if (!existsSync(path) || done.has(path)) return [];
    if (done.add(path).size > MAX_ATTACHMENTS) throw new Error(`A message takes at most ${MAX_ATTACHMENTS} files.`);
    const tool = runtime.tools().find(({ name }) => name === (isFolder(path) ? "list_files" : "read_file"));
    if (!tool) return [];
    const action = await tool.plan({ path } as never, signal);
    const refusal = await refusalOf(action, path, isChosen);
    if (refusal) throw new Error(refusal);
    const { content } = await action.run(live);
    tellOfFolders([path]);
    const label = `Attached: ${shownPath(paths.workspace, path)}`;
    return typeof content === "string" ? [textPart(`${label}\n${content}`)] : [textPart(label), ...content];
  }

  function image(bytes: Uint8Array): Content {
    const kept = keepImage(session, Buffer.from(bytes));
    if (!runtime.model().seesImages) warn(`An image is not shown: ${runtime.model().id} cannot see images.`);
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
