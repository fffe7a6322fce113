// Finding and reading the Markdown files that go into a prompt: instructions, skills, commands and agents.

import { existsSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, normalize } from "node:path";
import { entriesOf, readTypedFile } from "../host/files.ts";
import { isInside, type Paths, shownPath } from "../host/paths.ts";
import { isSecret } from "../host/protected-paths.ts";
import type { Document } from "./front-matter.ts";
import type { Project } from "./load.ts";

export const MAX_FILE_KB = 256;
export const KINDS = ["skills", "commands", "agents"] as const;
const OWNERS = [".zencode", ".agents", ".claude"];
const MAX_DEPTH = 3;
const DEFINITION_PATH = /\/(skills|commands|agents|rules)\//;

/** The folders from the repository's root down to the workspace. Outside a repository, only the workspace. */
export function foldersFromRoot({ workspace, home }: Paths): string[] {
  const folders = [workspace];
  for (let folder = workspace; !existsSync(join(folder, ".git")); folder = dirname(folder)) {
    // A repository of dotfiles in the home folder is not the project.
    if (dirname(folder) === folder || dirname(folder) === home) return [workspace];
    folders.unshift(dirname(folder));
  }
  return folders;
}

/** Where Claude Code keeps the user's own files. */
export function claudeHome({ env, home }: Paths): string {
  return env.CLAUDE_CONFIG_DIR || join(home, ".claude");
}

/** Where Codex does. */
export function codexHome({ env, home }: Paths): string {
  return env.CODEX_HOME || join(home, ".codex");
}

/**
 * Reads a file that is to go into a prompt, or throws the reason why not. A repository's file must really be
 * inside `boundary`: a clone could otherwise link its instructions to the user's keys.
 */
export function readPromptFile(paths: Paths, path: string, boundary: string | undefined): string {
  const real = realpathSync.native(path);
  if (boundary !== undefined && !isInside(boundary, real)) throw new Error(`it leads outside ${boundary}`);
  // To look for secrets is slow, and there may be hundreds of skills.
  const isOwn = /\.md$/i.test(real) && (boundary === undefined || (real === path && DEFINITION_PATH.test(path)));
  if (!isOwn && isSecret(paths, real)) throw new Error("it may hold secrets");
  const found = statSync(real);
  if (!found.isFile()) throw new Error("it is not a file");
  if (found.size > MAX_FILE_KB * 1024) throw new Error(`it is larger than ${MAX_FILE_KB} kB`);
  const text = readTypedFile(real) ?? "";
  if (text.includes("\0")) throw new Error("it is not UTF-8 text");
  return text;
}

/** Bytes that are not UTF-8 have been read as U+FFFD. */
export function garbledIn(paths: Paths, path: string, text: string): string[] {
  const warning = `${shownPath(paths.workspace, path)} is not UTF-8, so the model gets it garbled. Save it as UTF-8.`;
  return text.includes("\ufffd") ? [warning] : [];
}

/** A folder of Markdown files, or one such file. */
export interface Place {
  path: string;
  /** The repository or plugin that it came with, which it may not lead out of. The user's own have none. */
  boundary?: string;
  /** The name of that plugin, which goes before each name. */
  plugin?: string;
}

/** A skill, a custom command or a subagent. Its `path` is real. For its text, use `bodyOf`. */
export interface Definition extends Document, Place {
  name: string;
  description: string;
}

export type Kind = (typeof KINDS)[number];
export type Definitions = Partial<Record<Kind, readonly (Place | Definition)[]>>;
type Found = { name: string; path: string };

/** Those that exist. The project's win over the user's, and within each, ours over those of other agents. */
export function placesOf(kind: Kind, { paths, settings }: Project): (Place | Definition)[] {
  const folders = foldersFromRoot(paths);
  const homes = [join(paths.home, ".zencode"), join(paths.home, ".agents"), claudeHome(paths), paths.configDir];
  const imported = settings.definitions?.[kind] ?? [];
  const isProjects = ({ boundary, plugin }: Place): boolean => boundary !== undefined && !plugin;
  // Few are there. To `join` each would have Node start its optimising compiler, which takes 3 MB.
  return [
    ...folders
      .toReversed()
      .flatMap((folder) => OWNERS.map((owner) => ({ path: `${folder}/${owner}/${kind}`, boundary: folders[0] }))),
    ...imported.filter(isProjects),
    ...homes.map((folder) => ({ path: `${folder}/${kind}` })),
    ...imported.filter((place) => !isProjects(place)),
  ].flatMap((place) => (existsSync(place.path) ? { ...place, path: normalize(place.path) } : []));
}

/** A skill is a folder with a `SKILL.md`, at any depth. Any other file is named for its path, as in `git:sync`. */
export function filesOf(kind: Kind | "rules", base: string, ending = ".md", names: readonly string[] = []): Found[] {
  const hasEnding = (name: string): boolean => name.toLowerCase().endsWith(ending);
  if (kind !== "skills" && hasEnding(base)) {
    return [{ name: (names.join(":") || basename(base)).slice(0, -ending.length), path: base }];
  }
  const entries = names.length > MAX_DEPTH || !existsSync(base) ? [] : entriesOf(base);
  const skill = kind === "skills" && entries.find(({ name }) => name.toLowerCase() === "skill.md");
  if (skill) return [{ name: basename(base), path: join(base, skill.name) }];
  return entries
    .filter((entry) => !entry.name.startsWith(".") && (!entry.isFile() || hasEnding(entry.name)))
    .map(({ name }) => name)
    .sort()
    .flatMap((name) => filesOf(kind, join(base, name), ending, [...names, name]));
}
