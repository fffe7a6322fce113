import { type ParseOptions, parse, type TokenType } from "sugar-high/core";
import { lang, languages } from "sugar-high/lang";
import { blue, cyan, dim, green, magenta, plain, type Style } from "../screen/style.ts";

const STYLES: Partial<Record<TokenType, Style>> = {
  keyword: magenta,
  string: green,
  class: cyan,
  entity: blue,
  comment: dim,
};
const LONGEST_CONTEXT = 4000;

/** Colours a block of code a line at a time, as it streams in. */
export class Highlighter {
  readonly #options: ParseOptions | undefined;
  /** The lines of a comment or string that is still open. */
  #context = "";

  constructor(language: string) {
    const id = lang(language);
    const known = languages.find((each) => each.id === id);
    this.#options = known && (known.config ?? {});
  }

  /** A `finished` line is remembered as far as the next one depends on it. */
  line(text: string, finished: boolean): string {
    if (!this.#options || text.length > LONGEST_CONTEXT) return text;
    const source = `${this.#context}${text}\n`;
    // How a word on the next line would be read tells whether anything is still open.
    const { lines } = parse(`${source}x`, this.#options);
    const open = lines.at(-1)?.tokens.some(({ type }) => type === "comment" || type === "string");
    if (finished) this.#context = open && source.length < LONGEST_CONTEXT ? source : "";
    const tokens = lines.at(-2)?.tokens ?? [];
    if (tokens.map(({ value }) => value).join("") !== text) return text;
    return tokens.map(({ type, value }) => (STYLES[type] ?? plain)(value)).join("");
  }
}
