import type { Paint } from "../../../util/paint.ts";

export type Style = (text: string) => string;

function sgr(on: number, off: number): Style {
  return (text) => (text ? `\x1b[${on}m${text}\x1b[${off}m` : "");
}

/** Only the terminal's own palette is used, because its owner chose it to read well on their background. */
function colour(code: number): Style {
  return process.env.NO_COLOR ? plain : sgr(code, 39);
}

export function plain(text: string): string {
  return text;
}

export const bold = sgr(1, 22);
export const dim = sgr(2, 22);
export const italic = sgr(3, 23);
export const underline = sgr(4, 24);
export const struck = sgr(9, 29);
export const red = colour(31);
export const green = colour(32);
export const yellow = colour(33);
export const blue = colour(34);
export const magenta = colour(35);
export const cyan = colour(36);

export const paint: Paint = (name, text) => ({ bold, dim, red, green, yellow, blue, magenta, cyan })[name](text);

export const PROMPT_MARK = `${bold(cyan("›"))} `;
