const SHOWN = 10;
const MESSAGE_LENGTH = 400;
const ERROR = 1;

/** An error in a file. Lines and columns count from 0. */
export type Problem = { line: number; column: number; message: string };

/** A file's text, and its errors. */
export type Reading = { text: string; problems: readonly Problem[] };

export type Finding = Problem & { path: string };

type Diagnostic = { severity?: number; message?: unknown; range?: { start?: { line?: number; character?: number } } };
type TsserverDiagnostic = { category?: string; text?: string; start?: { line: number; offset: number } };

/** The errors in a list that a server sent. One with no severity counts as an error, as it does in editors. */
export function problemsIn(items: unknown): Problem[] {
  return (Array.isArray(items) ? items : []).flatMap((item: Diagnostic | null) => {
    if (typeof item?.message !== "string" || (item.severity ?? ERROR) !== ERROR) return [];
    const start = item.range?.start;
    return [{ line: Number(start?.line) || 0, column: Number(start?.character) || 0, message: item.message }];
  });
}

export function tsserverProblemsIn(items: unknown): Problem[] {
  return (Array.isArray(items) ? items : []).flatMap(({ category, text, start }: TsserverDiagnostic) =>
    category === "error" && text && start ? [{ line: start.line - 1, column: start.offset - 1, message: text }] : [],
  );
}

/** Each old error accounts for one with the same message, wherever that is now. The rest are new. */
export function newProblems(before: Reading, after: Reading): Problem[] {
  const [oldLines, newLines] = [linesOf(before.text), linesOf(after.text)];
  const firstChange = newLines.findIndex((line, at) => line !== oldLines[at]);
  const textAt = (lines: readonly string[], line: number): string => lines[line]?.trim() ?? "";
  // Among errors that read alike, the surest pairs are made first, so that the one left over is the new one.
  const places: ((lines: readonly string[], line: number) => string)[] = [
    (lines, line) => `${firstChange < 0 || line < firstChange ? line : line - lines.length} ${textAt(lines, line)}`,
    textAt,
    () => "",
  ];
  let [old, fresh] = [[...before.problems], [...after.problems]];
  for (const paths of places) {
    const keyOf = (lines: readonly string[], { line, message }: Problem): string =>
      `${paths(lines, line)}\0${message.replace(/\bline \d+|:\d+:\d+/g, "")}`;
    const unpaired = new Map<string, Problem[]>();
    for (const problem of old) {
      const key = keyOf(oldLines, problem);
      if (!unpaired.get(key)?.push(problem)) unpaired.set(key, [problem]);
    }
    fresh = fresh.filter((problem) => !unpaired.get(keyOf(newLines, problem))?.pop());
    old = [...unpaired.values()].flat();
  }
  return fresh.sort((a, b) => a.line - b.line || a.column - b.column);
}

/** For when the errors from before are not known for sure: only those on lines that the edit wrote. */
export function onWrittenLines(problems: readonly Problem[], before: string, after: string): Problem[] {
  const old = new Set(linesOf(before).map((line) => line.trim()));
  const lines = linesOf(after);
  return problems.filter(({ line }) => !old.has(lines[line]?.trim() ?? ""));
}

export function report(findings: readonly Finding[]): string {
  const lines = findings.slice(0, SHOWN).map(({ path, line, column, message }) => {
    return `${path}:${line + 1}:${column + 1}: ${message.slice(0, MESSAGE_LENGTH).replace(/\s+/g, " ")}`;
  });
  const more = findings.length > SHOWN ? [`and ${findings.length - SHOWN} more`] : [];
  return [`New error${findings.length === 1 ? "" : "s"} after this edit:`, ...lines, ...more].join("\n");
}

function linesOf(text: string): string[] {
  return text.split(/\r\n?|\n/);
}
