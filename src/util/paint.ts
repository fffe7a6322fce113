import { styleText } from "node:util";

export type Style = "bold" | "dim" | "red" | "green" | "yellow" | "blue" | "magenta" | "cyan";
export type Paint = (style: Style, text: string) => string;

export const plain: Paint = (_style, text) => text;
const coloured: Paint = (style, text) => text && styleText(style, text, { validateStream: false });

/** Colour only where a person will see it, and wants it. */
export function stdoutPaint(): Paint {
  return process.stdout.isTTY && !process.env.NO_COLOR && process.env.TERM !== "dumb" ? coloured : plain;
}
