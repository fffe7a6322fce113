import { basename, join, resolve } from "node:path";
import { withLf } from "../../host/diff.ts";
import { smallText, statsOf } from "../../host/files.ts";
import { filesUnder } from "../../host/walk.ts";
import type { FeatureHost } from "../../kernel/feature.ts";
import { type Call, callsIn, type Message, textOf } from "../../kernel/message.ts";
import { pathOf } from "../../models/text/prompt.ts";
import { objectOf, parseJson, stringOf } from "../../util/json.ts";

/** The files that `text` names, by path or by a name that only one has, as far as they fit in `room` bytes. */
export async function filesNamedIn(
  text: string,
  room: number,
  host: FeatureHost,
  signal: AbortSignal,
): Promise<string[]> {
  if (!text) return [];
  const { files } = await filesUnder(host.paths, host.workspace, signal, (path) => mentions(text, basename(path)));
  const names = files.map((path) => basename(path));
  const fitting: string[] = [];
  for (const path of files) {
    const isMeant = mentions(text, path) || names.indexOf(basename(path)) === names.lastIndexOf(basename(path));
    const size = statsOf(join(host.workspace, path))?.size ?? Infinity;
    if (!isMeant || size > room) continue;
    room -= size;
    fitting.push(path);
  }
  return fitting;
}

/**
 * A small model puts a new file that the prompt names in a folder of its own invention, such as `workspace/` or `~/`.
 * The text protocol's grammar bars only a leading slash, but does so for files that the prompt does not name too.
 */
export function withNamedPath(call: Call, prompt: string, workspace: string): Call {
  const names = pathOf(call).split("/");
  const start = names.findIndex((_, at) => mentions(prompt, names.slice(at).join("/")));
  if (call.name !== "write_file" || start <= 0) return call;
  const folders = names.slice(0, start);
  const isReal = statsOf(resolve(workspace, folders.join("/") || "/")) !== undefined;
  if (isReal || folders.some((name) => mentions(prompt.toLowerCase(), name.toLowerCase()))) return call;
  return { ...call, input: JSON.stringify({ ...objectOf(parseJson(call.input)), path: names.slice(start).join("/") }) };
}

function mentions(text: string, name: string): boolean {
  if (!name) return false;
  for (let at = text.indexOf(name); at >= 0; at = text.indexOf(name, at + 1)) {
    const end = at + name.length;
    if (!/[\w.-]/.test(text.charAt(at - 1)) && !/^\.?[\w-]/.test(text.slice(end, end + 2))) return true;
  }
  return false;
}

/** The file that this call would replace, if the history does not hold all of its text. The rest would be lost. */
export function replacedUnseen(call: Call, history: readonly Message[], workspace: string): string | undefined {
  const path = pathOf(call);
  const stats = call.name === "write_file" ? statsOf(resolve(workspace, path)) : undefined;
  if (!stats?.isFile() || stats.size === 0) return undefined;
  const whole = withLf(smallText(resolve(workspace, path))).trim();
  const written = history.flatMap(callsIn).map(({ input }) => stringOf(objectOf(parseJson(input)).content));
  const isSeen = [...history.map(textOf), ...written].some((text) => whole && withLf(text).includes(whole));
  return isSeen ? undefined : path;
}
