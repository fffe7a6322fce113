export type Figures = Record<string, number | string>;

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? Number.NaN) + (sorted[Math.ceil(middle)] ?? Number.NaN)) / 2;
}

export function shown(value: number | string | undefined): string {
  if (typeof value !== "number") return value ?? "";
  return value.toLocaleString("en", { maximumFractionDigits: value < 1 ? 2 : value < 20 ? 1 : 0 });
}

/** As Markdown, with a column for each name that any row has. */
export function printTable(corner: string, rows: Readonly<Record<string, Figures>>): void {
  const columns = [...new Set(Object.values(rows).flatMap(Object.keys))];
  const body = Object.entries(rows).map(([name, row]) => [name, ...columns.map((column) => shown(row[column]))]);
  const lines = [[corner, ...columns], ...body];
  const widths = [corner, ...columns].map((_, at) => Math.max(...lines.map((line) => line[at]?.length ?? 0)));
  const rule = widths.map((width) => "-".repeat(width));
  const padded = (line: string[]): string => `| ${line.map((cell, at) => cell.padEnd(widths[at] ?? 0)).join(" | ")} |`;
  console.log(`\n${lines.toSpliced(1, 0, rule).map(padded).join("\n")}`);
}

/** A figure counts only if the work was done. */
export function insist(holds: unknown, complaint: string): asserts holds {
  if (!holds) throw new Error(complaint);
}
