import { styleText } from "node:util";
import type { Paint } from "../../../util/paint.ts";

export type Style = (text: string) => string;

export const plain: Style = (text) => text;

function style(name: Parameters<typeof styleText>[0]): Style {
  return (text) => text && styleText(name, text, { validateStream: false });
}

/** Only the terminal's own palette is used, because its owner chose it to read well on their background. */
const colour: typeof style = (name) => (process.env.NO_COLOR ? plain : style(name));

export const bold = style("bold");
export const dim = style("dim");
export const italic = style("italic");
export const underline = style("underline");
export const strikethrough = style("strikethrough");
export const red = colour("red");
export const green = colour("green");
export const yellow = colour("yellow");
export const blue = colour("blue");
export const magenta = colour("magenta");
export const cyan = colour("cyan");

export const paint: Paint = (name, text) => ({ bold, dim, red, green, yellow, blue, magenta, cyan })[name](text);

export const PROMPT_MARK = `${bold(cyan("›"))} `;
