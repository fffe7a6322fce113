export function counted(count: number, one: string, many = `${one}s`): string {
  return `${count} ${count === 1 ? one : many}`;
}

export function sizeInWords(bytes: number): string {
  if (bytes < 1024) return counted(bytes, "byte");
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
