import { codeOf } from "../../util/errors.ts";
import { plural } from "../../util/words.ts";

const CAUSES: Record<string, string> = {
  EACCES: "permission denied",
  EPERM: "permission denied",
  ENOSPC: "no space is left on the disk",
  EDQUOT: "the disk quota is used up",
  EFBIG: "the file would be too large for this system",
  EROFS: "the file system is read-only",
  ENOTDIR: "part of the path is a file, not a folder",
  ELOOP: "its symbolic links form a loop",
  ENAMETOOLONG: "the name is too long",
};

/** Puts a system error in plain words, and leaves any other as it is. */
export function explained(error: unknown, what: string, outcome = ""): unknown {
  const code = codeOf(error) ?? "";
  return CAUSES[code] ? new Error(`${what}: ${CAUSES[code]} (${code}).${outcome}`, { cause: error }) : error;
}

export function sizeInWords(bytes: number): string {
  if (bytes < 1024) return plural(bytes, "byte");
  const power = Math.min(3, Math.floor(Math.log2(bytes) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${" KMG"[power]}B`;
}

/** Notes go last and in brackets, so that they are not taken for a file's text. */
export function withNotes(body: string, notes: readonly (string | false | undefined)[]): string {
  const note = notes.filter(Boolean).join(" ");
  if (!note) return body;
  return body ? `${body}${body.endsWith("\n") ? "" : "\n"}\n[${note}]` : `[${note}]`;
}

/** The first lines that fit in `room` characters. */
export function fitting(lines: readonly string[], room: number): readonly string[] {
  let used = 0;
  const over = lines.findIndex((line) => {
    used += line.length + 1;
    return used > room;
  });
  return over === -1 ? lines : lines.slice(0, over);
}
