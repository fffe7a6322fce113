import { realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { isFolder } from "../host/look.ts";
import { shownPath } from "../host/paths.ts";
import { messageOf } from "../util/errors.ts";
import { type Document, lineOf, parseDocument } from "./front-matter.ts";
import { findName, foldersFromRoot, namesIn, type ReadNeeds, readPromptFile } from "./typed-files.ts";

const OWNERS = [".zencode", ".agents", ".claude"];
const MAX_FILES = 500;
const MAX_DESCRIPTION = 1024;
const MAX_DEPTH = 3;

/** A skill, a custom command or a subagent, from a Markdown file. */
export interface Definition extends Document {
  name: string;
  description: string;
  /** A real path. */
  path: string;
}

export type Kind = "skills" | "commands" | "agents";

/** Every definition of a kind. The project's wins over the user's, and a bad file is named and skipped. */
export async function definitionsOf(kind: Kind, { paths, warn }: ReadNeeds): Promise<Definition[]> {
  const folders = foldersFromRoot(paths);
  const sources = [
    ...folders
      .toReversed()
      .flatMap((folder) => OWNERS.map((owner) => ({ base: join(folder, owner, kind), boundary: folders[0] }))),
    ...[...OWNERS.map((owner) => join(paths.home, owner)), paths.configDir].map((folder) => ({
      base: join(folder, kind),
      boundary: undefined,
    })),
  ];
  const files = sources.flatMap(({ base, boundary }) => filesOf(kind, base).map((file) => ({ ...file, boundary })));
  if (files.length > MAX_FILES) warn(`Only the first ${MAX_FILES} of ${files.length} ${kind} are loaded.`);

  const found = new Map<string, Definition>();
  for (const { name, path, boundary } of files.slice(0, MAX_FILES)) {
    try {
      const definition = define(
        kind,
        name,
        realpathSync(path),
        await parseDocument(readPromptFile(paths, path, boundary)),
      );
      if (!found.has(definition.name.toLowerCase())) found.set(definition.name.toLowerCase(), definition);
    } catch (error) {
      warn(`${shownPath(paths.workspace, path)} is skipped: ${messageOf(error)}.`);
    }
  }
  return [...found.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
}

function filesOf(kind: Kind, base: string, prefix: readonly string[] = []): { name: string; path: string }[] {
  return namesIn(base).flatMap((entry) => {
    const path = join(base, entry);
    if (entry.startsWith(".")) return [];
    if (kind === "skills") {
      const file = findName(namesIn(path), "SKILL.md");
      return file ? [{ name: entry, path: join(path, file) }] : [];
    }
    if (/\.md$/i.test(entry)) return [{ name: [...prefix, entry.slice(0, -3)].join(":"), path }];
    return prefix.length < MAX_DEPTH && isFolder(path) ? filesOf(kind, path, [...prefix, entry]) : [];
  });
}

function define(kind: Kind, fileName: string, path: string, document: Document): Definition {
  const name = ((kind !== "commands" && lineOf(document, "name")) || fileName).replace(/\s+/g, "-");
  const described = lineOf(document, "description");
  if (!described && kind !== "commands") throw new Error("its front matter has no description");
  if (!document.body && kind === "commands") throw new Error("it is empty");
  const description = (described || (document.body.split("\n", 1)[0] ?? "")).slice(0, MAX_DESCRIPTION);
  return { ...document, name, description, path };
}

/** The folder that holds a skill's own files. */
export function folderOf({ path }: Definition): string | undefined {
  return basename(path).toLowerCase() === "skill.md" ? dirname(path) : undefined;
}
