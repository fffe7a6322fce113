import { existsSync } from "node:fs";
import { resolve } from "node:path";

const MENTION = /(?<=^|[\s(])@(?:"([^"\n]{1,1000})"|(\S{1,1000}))/g;

export function mentionOf(path: string): string {
  return /\s/.test(path) ? `@"${path}"` : `@${path}`;
}

/** The paths that `@` names. A word that names no file, such as a decorator, is only a word. */
export function mentionedFiles(text: string, workspace: string): string[] {
  const found = [...text.matchAll(MENTION)].flatMap(([, quoted, bare = ""]) => {
    const spellings = quoted ? [quoted] : [bare, bare.replace(/[.,;:!?)'"，。]+$/, "")];
    return spellings.find((path) => path && existsSync(resolve(workspace, path))) ?? [];
  });
  return [...new Set(found)];
}
