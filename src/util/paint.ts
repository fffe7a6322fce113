const SGR = {
  bold: "1",
  dim: "2",
  red: "31",
  green: "32",
  yellow: "33",
  blue: "34",
  magenta: "35",
  cyan: "36",
} as const;

export type Style = keyof typeof SGR;
export type Paint = (style: Style, text: string) => string;

export const plain: Paint = (_style, text) => text;
const coloured: Paint = (style, text) => `\x1b[${SGR[style]}m${text}\x1b[0m`;

/** Colour only where a person will see it, and wants it. */
export function stdoutPaint(): Paint {
  return process.stdout.isTTY && !process.env.NO_COLOR && process.env.TERM !== "dumb" ? coloured : plain;
}
