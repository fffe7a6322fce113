// A title that was cut short may end in part of a key, which no mask would match. So a word that was cut goes.
import { TURN_TITLE_LENGTH } from "../../../kernel/event.ts";

/** Any less of a key than this is little more than its vendor's prefix. */
const LONG_LAST_WORD = /(?<![\w-])([\w-]{8,})(?: …)?$/;

export function callTitle(title: string, input: string): string {
  const isCut = (word: string): boolean => input.includes(word) && !new RegExp(`${word}(?![\\w-])`).test(input);
  return title.replace(LONG_LAST_WORD, (ending, word) => (isCut(word) ? "…" : ending));
}

export function turnTitle(title: string): string {
  return title.length < TURN_TITLE_LENGTH ? title : `${title.replace(LONG_LAST_WORD, "")}…`;
}
