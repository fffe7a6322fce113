export function plural(count: number, one: string, many = `${one}s`): string {
  return `${count} ${count === 1 ? one : many}`;
}

/** Such as `a, b and 3 more`. */
export function firstFew(names: readonly string[], most: number): string {
  const more = names.length > most ? ` and ${names.length - most} more` : "";
  return names.slice(0, most).join(", ") + more;
}

/** The first lines that fit in `room`. By default each takes its characters and a line break. */
export function firstWithin(
  lines: readonly string[],
  room: number,
  sizeOf = (line: string): number => line.length + 1,
): string[] {
  let used = 0;
  const end = lines.findIndex((line) => {
    used += sizeOf(line);
    return used > room;
  });
  return lines.slice(0, end < 0 ? undefined : end);
}

/** The text with a full stop, unless it ends a sentence already. */
export function sentence(text: string): string {
  return /[.!?。]$/.test(text) ? text : `${text}.`;
}

export function sizeInWords(bytes: number): string {
  if (bytes < 1024) return plural(bytes, "byte");
  const power = Math.min(3, Math.floor(Math.log2(bytes) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${" KMG"[power]}B`;
}

export function capitalised(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** Whether each word of a search is somewhere in the text, in any letter case. */
export function holdsWords(text: string, search: string): boolean {
  return search.split(/\s+/).every((word) => text.toLowerCase().includes(word.toLowerCase()));
}

/** Rows as aligned columns. */
export function table(rows: readonly (readonly string[])[]): string {
  const widthOf = (column: number): number => rows.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0);
  const widths = (rows[0] ?? []).map((_, column) => widthOf(column));
  const lines = rows.map((row) => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("  "));
  return lines.map((line) => line.trimEnd()).join("\n");
}

/** The name that is fewest slips of the finger from what was typed, if one is within `most`. */
export function likelyMeant(
  typed: string,
  names: readonly string[],
  most = typed.length > 5 ? 2 : 1,
): string | undefined {
  for (let slips = 0; slips <= most; slips++) {
    const meant = names.find((name) => isWithin(typed.toLowerCase(), name.toLowerCase(), slips));
    if (meant) return meant;
  }
  return undefined;
}

/** A slip adds, drops or changes a letter, or swaps two. */
function isWithin(a: string, b: string, slips: number): boolean {
  if (a === b || slips === 0) return a === b;
  if (a[0] === b[0]) return isWithin(a.slice(1), b.slice(1), slips);
  const restFits = (fromA: number, fromB: number): boolean => isWithin(a.slice(fromA), b.slice(fromB), slips - 1);
  return restFits(1, 0) || restFits(0, 1) || restFits(1, 1) || (a[0] === b[1] && a[1] === b[0] && restFits(2, 2));
}

/** A sentence to follow "there is no such thing", with a space before it. Empty if no name comes near. */
export function didYouMean(mark: string, typed: string, names: readonly string[]): string {
  const meant = likelyMeant(typed, names) ?? names.find((name) => typed.length > 2 && name.startsWith(typed));
  return meant ? ` Did you mean ${mark}${meant}?` : "";
}
