import { Markdown, type MarkdownTheme } from "@earendil-works/pi-tui/dist/components/markdown.js";
import { setCapabilities } from "@earendil-works/pi-tui/dist/terminal-image.js";
import { wrap } from "../screen/layout.ts";
import { bold, cyan, dim, italic, plain, struck, underline } from "../screen/style.ts";

// A link shows its address as text, where it can be seen, and the library does not probe the terminal.
setCapabilities({ images: null, trueColor: false, hyperlinks: false });

const THEME: MarkdownTheme = {
  heading: plain,
  link: plain,
  linkUrl: dim,
  code: cyan,
  codeBlock: plain,
  codeBlockBorder: dim,
  quote: plain,
  quoteBorder: dim,
  hr: dim,
  listBullet: (marker) => dim(marker.replace(/^[-+*]/, "•")),
  bold,
  italic,
  strikethrough: struck,
  underline,
};
const OPTIONS = { preserveOrderedListMarkers: true, renderLatex: false };
/** The parser recurses, and slows down sharply, on markup that is nested deeper than any real text. */
const TOO_DEEP = /(?:[>*_[(~+-] *|\d{1,9}[.)] +){24}/;
/** A rule, or the line under a table's heading: long, but not nested. */
const RULE = /^(?:([-*_])\1*|[-: ]*\|[-:| ]*)$/gm;

/** A line, or the lines of a table, as styled rows that start with `margin`. */
export function renderBlock(source: string, width: number, margin: string): string[] {
  const tooDeep = TOO_DEEP.test(source.replace(RULE, ""));
  const markdown = new Markdown(source, 0, 0, THEME, undefined, OPTIONS);
  const rows = tooDeep ? [] : markdown.render(Math.max(8, width - margin.length)).map((row) => row.trimEnd());
  // A line that would vanish when read alone, such as a link's definition, is shown as it was written.
  return rows.some(Boolean) ? rows.map((row) => margin + row) : wrap(source, width, margin);
}

/** The rule under the heading is the only one kept, unless cells run over several rows. */
export function renderTable(lines: readonly string[], width: number, margin: string): string[] {
  const rows = renderBlock(lines.join("\n"), width, margin);
  const isRule = (row: string): boolean => row.startsWith(`${margin}├`);
  const compact = rows.length === 2 * rows.filter(isRule).length + 3;
  return rows
    .filter((row, index) => !compact || index < 3 || !isRule(row))
    .map((row) => row.replace(/[─│┌┬┐├┼┤└┴┘]+/g, dim));
}
