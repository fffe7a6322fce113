// A title that was cut short may end in part of a key, which no mask would match. So its last word goes.

/** A turn's title has no mark where it was cut, only this length. */
const TURN_TITLE_LENGTH = 200;
const LAST_WORD = /(?<![\w-])[\w-]*…$/;

export function callTitle(title: string): string {
  return title.replace(LAST_WORD, "…");
}

export function turnTitle(title: string): string {
  return title.length < TURN_TITLE_LENGTH ? title : callTitle(`${title}…`);
}
