import { isUtf8 } from "node:buffer";

export interface Codec {
  readonly name: string;
  /** Detected from the bytes alone, and so possibly wrong. */
  readonly guessed?: boolean;
  decode(bytes: Buffer): string;
  encode(text: string): Buffer;
}

/** `bom` is the length of the byte order mark, which is no part of the text. */
export type Encoding = { codec: Codec; bom: number };

export const UTF8: Codec = { name: "UTF-8", decode: (bytes) => bytes.toString(), encode: (text) => Buffer.from(text) };

const SNIFFED_BYTES = 8192;
const MARKS = [
  ["efbbbf", "UTF-8"],
  ["fffe0000", "UTF-32LE"],
  ["0000feff", "UTF-32BE"],
  ["fffe", "UTF-16LE"],
  ["feff", "UTF-16BE"],
] as const;

/** How a file is encoded, from all of it or from its start. Undefined for a binary file. */
export async function encodingOf(bytes: Buffer): Promise<Encoding | undefined> {
  const start = bytes.toString("hex", 0, 4);
  const [mark, name] = MARKS.find(([hex]) => start.startsWith(hex)) ?? ["", undefined];
  const bom = mark.length / 2;
  const sniffed = bytes.subarray(0, SNIFFED_BYTES);
  const narrowText = !name && (!sniffed.includes(0) || hasOnlyStrayNuls(sniffed));
  if (name === "UTF-8" || (narrowText && isUtf8(bytes))) return { codec: UTF8, bom };

  const { codecFor, guessCodec, unmarkedUtf16 } = await import("./legacy-encodings.ts");
  const codec = name ? codecFor(name) : narrowText ? guessCodec(bytes) : unmarkedUtf16(sniffed);
  return codec && { codec, bom };
}

/** What a result must say once `text` has been written with `codec`. */
export function guessNotes({ name, guessed }: Codec, text: string): string[] {
  if (!guessed || !/[^\0-\x7f]/.test(text)) return [];
  return [
    `Text that is not ASCII was written as ${name}, which is only a guess at the file's encoding. Tell the user.`,
  ];
}

/** Source files and exports sometimes hold a NUL or two. A binary file has many, among other control codes. */
function hasOnlyStrayNuls(bytes: Buffer): boolean {
  const controls = bytes.filter((byte) => byte < 0x09);
  return controls.length < bytes.length / 20 && controls.every((byte) => byte === 0);
}
