import { type Dirent, readdirSync, readlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { assertOutsideGit, filesUnder, globFilter, MAX_FILES, unreadableNote } from "../../host/walk.ts";
import type { Action, Output } from "../../kernel/tool.ts";
import { plural } from "../../util/words.ts";
import { statOf } from "./disk.ts";
import { missing } from "./missing.ts";
import { type FileContext, type FileNeeds, reading, roomFor, type Target, targetOf } from "./target.ts";
import { fitting, sizeInWords, withNotes } from "./wording.ts";

export type ListInput = { path?: string; glob?: string };

const MAX_ENTRIES = 300;

export function plan({ needs }: FileContext, { path, glob }: ListInput): Action {
  const target = targetOf(needs.paths, path || ".");
  const title = `list ${target.shown}${glob ? ` (${glob})` : ""}`;
  return reading(needs.paths, target, title, ({ signal }) => list(needs, target, glob, signal));
}

async function list(needs: FileNeeds, folder: Target, glob: string | undefined, signal: AbortSignal): Promise<Output> {
  const stats = statOf(folder);
  if (!stats) throw await missing(needs, folder);
  if (!stats.isDirectory()) return { content: `${folder.shown} is a file of ${sizeInWords(stats.size)}.` };
  assertOutsideGit(folder);
  const wanted = await globFilter(glob, folder);
  const { files, complete, complaints } = await filesUnder(needs.paths, folder.real, signal, wanted);
  if (!complete) throw new Error(`${folder.shown} holds over ${MAX_FILES} files. Give a narrower path or a glob.`);

  const outline = glob ? files : deepestOutline(files);
  const extras = glob ? [] : linksAndEmptyFolders(folder.real, outline.slice(0, MAX_ENTRIES));
  const entries = [...outline, ...extras].sort();
  const prefix = folder.shown === "." ? "" : join(folder.shown, "/");
  const shown = fitting(
    entries.slice(0, MAX_ENTRIES).map((entry) => prefix + entry),
    roomFor(needs),
  );
  const nothing = `No files ${glob ? `match ${glob} ` : ""}in ${folder.shown}, apart from any that are ignored.`;
  return {
    content: withNotes(shown.join("\n") || nothing, [
      outline.length < files.length && `${files.length} files in all. List a folder to see into it.`,
      shown.length < entries.length && `${entries.length - shown.length} more left out. Narrow the path or the glob.`,
      unreadableNote(complaints),
    ]),
    display: { type: "summary", text: plural(files.length, "file") },
  };
}

/** Every file if they fit. Otherwise the tree to the depth that fits, with a count for each folder left closed. */
function deepestOutline(files: readonly string[]): readonly string[] {
  if (files.length <= MAX_ENTRIES) return files;
  let outline = outlineAt(files, 1);
  for (let depth = 2; outline.length < MAX_ENTRIES; depth++) {
    const deeper = outlineAt(files, depth);
    if (deeper.length > MAX_ENTRIES) break;
    outline = deeper;
  }
  return outline;
}

function outlineAt(files: readonly string[], depth: number): string[] {
  const leading = new RegExp(`^(?:[^/]+/){${depth}}`);
  const counts = new Map<string, number>();
  for (const file of files) {
    const entry = leading.exec(file)?.[0] ?? file;
    counts.set(entry, (counts.get(entry) ?? 0) + 1);
  }
  return [...counts].map(([entry, count]) => (entry.endsWith("/") ? `${entry} (${plural(count, "file")})` : entry));
}

/** ripgrep names only regular files, so the rest is looked up in the folders that the outline opens. */
function linksAndEmptyFolders(root: string, outline: readonly string[]): string[] {
  const opened = new Set(["."]);
  for (const entry of outline) {
    const path = entry.replace(/\/ \(\d+ files?\)$/, "");
    for (let folder = dirname(path); !opened.has(folder); folder = dirname(folder)) opened.add(folder);
  }
  return [...opened].flatMap((folder) =>
    (entriesOf(join(root, folder)) ?? []).flatMap((entry) => {
      const path = join(folder, entry.name);
      if (entry.isSymbolicLink()) return [`${path} -> ${readlinkSync(join(root, path))}`];
      const empty = entry.isDirectory() && entry.name !== ".git" && entriesOf(join(root, path))?.length === 0;
      return empty ? [`${path}/ (empty)`] : [];
    }),
  );
}

function entriesOf(folder: string): Dirent[] | undefined {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return undefined; // ripgrep has already named it as unreadable
  }
}
