import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { readTypedFile } from "../host/files.ts";
import { isInside, type Paths } from "../host/paths.ts";
import { isSecret } from "../host/protected-paths.ts";

export const MAX_FILE_KB = 256;

export interface ReadNeeds {
  paths: Paths;
  warn(text: string): void;
}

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

export function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder).sort();
  } catch {
    return [];
  }
}

/** The entry of that name in any letter case. The exact spelling wins. */
export function findName(names: readonly string[], wanted: string): string | undefined {
  return names.includes(wanted) ? wanted : names.find((name) => name.toLowerCase() === wanted.toLowerCase());
}

/**
 * Reads a file that is to go into a prompt, or throws the reason why not. A repository's file must really be
 * inside `boundary`: a clone could otherwise link its instructions to the user's keys.
 */
export function readPromptFile(paths: Paths, path: string, boundary: string | undefined): string {
  const real = realpathSync(path);
  if (boundary !== undefined && !isInside(boundary, real)) throw new Error(`it leads outside ${boundary}`);
  const isOwn = boundary === undefined && /\.md$/i.test(real);
  if (!isOwn && isSecret(paths, real)) throw new Error("it may hold secrets");
  const found = statSync(real);
  if (!found.isFile()) throw new Error("it is not a file");
  if (found.size > MAX_FILE_KB * 1024) throw new Error(`it is larger than ${MAX_FILE_KB} kB`);
  const text = readTypedFile(real) ?? "";
  if (text.includes("\0")) throw new Error("it is not UTF-8 text");
  return text;
}
