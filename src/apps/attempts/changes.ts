// Takes an attempt's changes out of its copy, and makes them in the real workspace.

import { isUtf8 } from "node:buffer";
import { readFileSync, readlinkSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { realOrSame, statsOf } from "../../host/files.ts";
import { isDependency } from "../../host/generated.ts";
import { mergeBytes } from "../../host/merge.ts";
import { isInside } from "../../host/paths.ts";
import { placeStates } from "../../host/place-states.ts";
import type { WorkspaceCopy } from "../../host/workspace-copy.ts";
import type { FileChange, FileDiff, FileState } from "../../kernel/change.ts";
import { type FeatureHost, serviceOf } from "../../kernel/feature.ts";
import type { Call } from "../../kernel/message.ts";
import type { Effect } from "../../kernel/tool.ts";
import { firstFew } from "../../util/words.ts";

/** What a file without lines is counted in. */
const BYTES_IN_A_LINE = 100;
const FILES_NAMED = 5;

/** A change with the bytes of each side that is a file, so that it outlives the copy. */
type Edit = FileChange & { oldBytes: Buffer | undefined; newBytes: Buffer | undefined };

export interface AttemptChanges {
  copy: WorkspaceCopy;
  /** The model's own, without what the check wrote. */
  edits: readonly Edit[];
  diffs: readonly FileDiff[];
  /** Added and removed. */
  lines: number;
  /** Whether its pass may rest on more than these changes, such as packages that it installed. */
  partial: boolean;
}

export async function collectChanges(host: FeatureHost, copy: WorkspaceCopy): Promise<AttemptChanges> {
  const journal = serviceOf(host, "journal");
  const work = await serviceOf(host, "checker").work();
  async function bytesOf(state: FileState): Promise<Buffer | undefined> {
    const bytes = state?.kind === "file" ? await journal.readImage(state.hash) : undefined;
    return bytes && Buffer.from(bytes);
  }

  // Other caches are a tool's own business, but projects keep data in this one.
  const filledCache = work.records
    .flatMap(({ changes, gaps }) => [...changes, ...gaps])
    .some(({ path }) => path.split("/").includes(".cache"));
  const kept = work.changes.filter(({ path, after }) => !isDependency(path) && after?.kind !== "unsaved");
  let partial = filledCache || work.gaps.length > 0 || kept.length < work.changes.length;
  const edits = new Map<string, Edit>();
  for (const change of kept) {
    const written = await bytesOf(change.after);
    const newBytes = written && withoutCopyPaths(written, copy);
    partial ||= !areEqual(written, newBytes) || linksOut(change, copy);
    edits.set(change.path, { ...change, oldBytes: await bytesOf(change.before), newBytes });
  }
  const diffs = edits.size > 0 ? (await journal.diff({})).files.filter(({ path }) => edits.has(path)) : [];
  const lines = diffs.reduce((sum, { path, patch }) => sum + linesIn(patch, edits.get(path)?.newBytes), 0);
  return { copy, edits: [...edits.values()], diffs, lines, partial };
}

function areEqual(a: Buffer | undefined, b: Buffer | undefined): boolean {
  return a && b ? a.equals(b) : a === b;
}

/** The copy is about to go, so a file that names it must name the workspace. */
function withoutCopyPaths(bytes: Buffer, copy: WorkspaceCopy): Buffer {
  return isUtf8(bytes) && !bytes.includes(0) ? Buffer.from(copy.toOriginal(bytes.toString())) : bytes;
}

function linksOut({ path, after }: FileChange, { workspace }: WorkspaceCopy): boolean {
  return after?.kind === "link" && !isInside(workspace, resolve(dirname(join(workspace, path)), after.target));
}

function linesIn(patch: string, bytes: Buffer | undefined): number {
  if (!patch) return Math.ceil((bytes?.length ?? 0) / BYTES_IN_A_LINE) || 1;
  return patch.slice(patch.indexOf("\n@@")).match(/^[+-]/gm)?.length ?? 1;
}

/** Makes all of an attempt's changes in the real workspace, or makes none and says why. */
export async function applyChanges(
  host: FeatureHost,
  { number, copy, edits, diffs }: AttemptChanges & { number: number },
  signal: AbortSignal,
): Promise<string | undefined> {
  if (edits.length === 0) return undefined;
  const { workspace } = host;
  const files = edits
    .filter(({ before, after }) => [before, after].some((state) => state && state.kind !== "folder"))
    .map(({ path }) => path);
  const call: Call = { type: "call", id: `attempt_${number}`, name: "attempts", input: "{}" };
  const names = firstFew(files, FILES_NAMED);
  const title = `Apply attempt ${number} to ${names}`;
  const effects = files.map((path): Effect => ({ type: "write", target: join(workspace, path) }));
  const preview = { type: "diff", path: names, patch: diffs.map(({ patch }) => patch).join("") } as const;
  const refused = await host.main.authorize(call, { title, effects, preview }, signal);
  if (refused) return refused.reason;

  async function write(): Promise<string | undefined> {
    const merged = new Map<string, Edit>();
    for (const edit of edits) {
      const result = mergeEdit(join(workspace, edit.path), edit, copy);
      if (typeof result === "string") return `${edit.path} has ${result}.`;
      merged.set(edit.path, result);
    }
    await placeStates(workspace, [...merged.values()], async (_, path) => merged.get(path)?.newBytes, copy.toOriginal);
    return undefined;
  }
  // As a command too, so that the journal also looks at folders and links.
  return host.perform(call.id, [...effects, { type: "exec", target: "", sandboxed: false }], write, signal);
}

/** The edit, merged with whatever the user has done to that path meanwhile, or what stands in its way. */
function mergeEdit(at: string, edit: Edit, copy: WorkspaceCopy): Edit | string {
  const { before, after, oldBytes, newBytes } = edit;
  const isDirect = realOrSame(dirname(at)) === dirname(at);
  if (!isDirect && before !== null) return "moved since";
  const stats = isDirect ? statsOf(at) : undefined;
  const current = stats?.isFile() ? readFileSync(at) : undefined;
  function isNow(state: FileState, bytes: Buffer | undefined): boolean {
    if (state === null || !stats) return state === null && !stats;
    if (state.kind === "link") return stats.isSymbolicLink() && copy.toCopy(readlinkSync(at)) === state.target;
    return state.kind === "file" ? stats.isFile() && areEqual(current, bytes) : stats.isDirectory();
  }
  const isUntouched = isNow(before, oldBytes) || isNow(after, newBytes);
  if (before?.kind !== "file" || after?.kind !== "file" || !stats || !current || !oldBytes || !newBytes) {
    return isUntouched ? edit : "changed since";
  }
  const merged = isUntouched ? newBytes : mergeBytes(current, oldBytes, newBytes);
  const mode = before.mode === after.mode ? stats.mode & 0o7777 : after.mode;
  return typeof merged === "string" ? merged : { ...edit, after: { ...after, mode }, newBytes: merged };
}
