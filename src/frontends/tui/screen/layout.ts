import { sliceByColumn, visibleWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui/dist/utils.js";
import { escapeControls, spelledOut } from "../../../util/escape.ts";
import { dim, plain, type Style } from "./style.ts";

export { visibleWidth as widthOf };

/** Wrapping by words costs more than it gives on a line this long, so the terminal wraps it. */
const LONGEST_WRAPPED = 20_000;

/** Outside text, made safe to draw. A tab's width depends on its column, so it becomes spaces. */
export function shown(text: string): string {
  return escapeControls(text).replaceAll("\t", "    ");
}

/** One row of at most `width` cells. */
export function clip(line: string, width: number): string {
  const start = line.slice(0, width * 40);
  return visibleWidth(start) <= width ? start : `${sliceByColumn(start, 0, Math.max(0, width - 1), true)}…\x1b[0m`;
}

/** Styled text as rows. The first starts with `mark`, and the rest line up after it. */
export function wrap(text: string, width: number, mark = "  "): string[] {
  const margin = visibleWidth(mark);
  return text
    .split("\n")
    .flatMap((line) => (line.length > LONGEST_WRAPPED ? [line] : wrapTextWithAnsi(line, Math.max(4, width - margin))))
    .map((row, index) => (index === 0 ? mark : " ".repeat(margin)) + row);
}

/** Outside text as safe, styled rows. */
export function paragraph(text: string, width: number, style: Style = plain, mark = "  "): string[] {
  return wrap(shown(text).split("\n").map(style).join("\n"), width, mark);
}

/** Labels with their meanings beside them, or beneath them when the screen is narrow. */
export function definitions(pairs: readonly (readonly [string, string])[], width: number): string[] {
  const column = Math.max(...pairs.map(([label]) => visibleWidth(shown(label)))) + 2;
  return pairs.flatMap(([label, meaning]) =>
    width - column < 30
      ? [...paragraph(label, width), ...paragraph(meaning, width, dim, "    ")]
      : paragraph(meaning, width, dim, `  ${padded(shown(label), column)}`),
  );
}

export function padded(text: string, width: number): string {
  return text + " ".repeat(Math.max(0, width - visibleWidth(text)));
}

export function dotted(parts: readonly (string | false | null | undefined)[]): string {
  return parts.filter(Boolean).join(dim(" · "));
}

/** What is approved, or has run, must hide nothing, so characters with no width are spelled out too. */
export function visible(text: string): string {
  return spelledOut(text)
    .replace(/[\p{Cf}\p{Zl}\p{Zp}]/gu, (hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`)
    .replaceAll("\t", "    ");
}
