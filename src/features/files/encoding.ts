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
const SAMPLE_BYTES = 16_384;
/** With less confidence, or a one-byte encoding and fewer bytes that are not ASCII, chardet's answer is close to chance. */
const LEAST_CONFIDENCE = 40;
const ENOUGH_BYTES = 32;
const MULTIBYTE = /^(GB|Big5|Shift_JIS|EUC)/;
const WESTERN = "windows-1252";
/** Files that chardet gives these names are nearly always in the other. */
const USUAL: Readonly<Record<string, string>> = { "ISO-8859-1": WESTERN, "ISO-8859-9": "windows-1254", GB18030: "GBK" };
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
  const [mark, name] = MARKS.find(([hex]) => start.startsWith(hex)) ?? [];
  if (mark) return { codec: name === "UTF-8" ? UTF8 : await codecFor(name), bom: mark.length / 2 };
  if (isBinary(bytes.subarray(0, SNIFFED_BYTES))) return undefined;
  return { codec: isUtf8(bytes) ? UTF8 : { ...(await codecFor(await guessedName(bytes))), guessed: true }, bom: 0 };
}

async function guessedName(bytes: Buffer): Promise<string> {
  const [{ default: chardet }, { default: iconv }] = await Promise.all([import("chardet"), import("iconv-lite")]);
  // The code round these lines would drown them out.
  const lines = bytes
    .toString("latin1")
    .split(/(?<=\n)/)
    .filter((line) => /[\x80-\xff]/.test(line));
  const sample = lines.join("").slice(0, SAMPLE_BYTES);
  // A stray byte must not turn the rest of a UTF-8 file into nonsense.
  const asUtf8 = Buffer.from(sample, "latin1").toString();
  if (count(asUtf8, /[\x80-\ufffc]/g) > 2 * count(asUtf8, /\ufffd/g)) return UTF8.name;
  const isEnough = count(sample, /[\x80-\xff]/g) >= ENOUGH_BYTES;
  // chardet judges by counts, so a few words tell only when they are repeated.
  const matches = chardet.analyse(Buffer.alloc(SAMPLE_BYTES, `${sample}\n`, "latin1"));
  const best = matches.find(
    ({ name, confidence }) =>
      confidence >= LEAST_CONFIDENCE && (isEnough ? !name.startsWith("UTF") : MULTIBYTE.test(name)),
  );
  return best && iconv.encodingExists(best.name) ? (USUAL[best.name] ?? best.name) : WESTERN;
}

function count(text: string, pattern: RegExp): number {
  return text.match(pattern)?.length ?? 0;
}

export async function codecFor(name: string): Promise<Codec> {
  const { default: iconv } = await import("iconv-lite");
  return {
    name,
    decode: (bytes) => iconv.decode(bytes, name, { stripBOM: false }),
    encode: (text) => iconv.encode(text, name),
  };
}

/** Source files and exports sometimes hold a NUL or two. A binary file has many, among other control codes. */
function isBinary(bytes: Buffer): boolean {
  if (!bytes.includes(0)) return false;
  const controls = bytes.filter((byte) => byte < 0x09);
  return controls.length >= bytes.length / 20 || controls.some((byte) => byte !== 0);
}
