import { analyse } from "chardet";
import iconv from "iconv-lite";
import type { Codec } from "./encoding.ts";

const SAMPLE_BYTES = 16_384;
const SHORTEST_SAMPLE = 512;
const LEAST_CONFIDENCE = 30;
const WESTERN = "windows-1252";
/** Files that chardet gives these names are nearly always in the superset. */
const SUPERSETS: Record<string, string> = { "ISO-8859-1": WESTERN, "ISO-8859-9": "windows-1254" };
const COMMON = [WESTERN, "GB18030", "Shift_JIS", "Big5", "EUC-KR", "EUC-JP", "windows-1251", "windows-1250"];

export function codecFor(name: string, guessed = false): Codec {
  return {
    name,
    guessed,
    decode: (bytes) => iconv.decode(bytes, name, { stripBOM: false }),
    encode: (text) => iconv.encode(text, name),
  };
}

/** For bytes that are not valid UTF-8. Undefined if they are UTF-8 all the same, with some damage. */
export function guessCodec(bytes: Buffer): Codec | undefined {
  const sample = sampleOf(bytes);
  const asUtf8 = sample.toString();
  if (count(asUtf8, /[^\0-\x7f\ufffd]/gu) >= count(asUtf8, /\ufffd/g)) return undefined;
  // chardet weighs how common the characters are only once it has seen enough of them.
  const matches = analyse(Buffer.alloc(Math.max(sample.length, SHORTEST_SAMPLE), sample));
  const best = matches
    .filter(({ name, confidence }) => confidence >= LEAST_CONFIDENCE && !/^(UTF|ASCII)/.test(name))
    .map(({ name }) => SUPERSETS[name] ?? name)
    .find((name) => iconv.encodingExists(name));
  return legacyCodec(best ?? WESTERN, bytes);
}

/** The other encodings that these bytes could well be in. */
export function rivalCodecs(bytes: Buffer): Codec[] {
  const sample = sampleOf(bytes);
  return COMMON.map((name) => legacyCodec(name, bytes)).filter((codec) => !codec.decode(sample).includes("\ufffd"));
}

/** chardet knows UTF-16 only by its byte order mark. Without one, it shows as mostly ASCII with no control codes. */
export function unmarkedUtf16(bytes: Buffer): Codec | undefined {
  return [codecFor("UTF-16LE"), codecFor("UTF-16BE")].find((codec) => {
    const text = codec.decode(bytes);
    return count(text, /[\t\n\r -~]/g) > Math.max(1, text.length / 2) && !/[^\P{Cc}\t\n\f\r]/u.test(text);
  });
}

/** GB18030 holds any character, but a program that expects GBK cannot read what it adds. */
function legacyCodec(name: string, bytes: Buffer): Codec {
  const plainGbk = name === "GB18030" && !iconv.decode(sampleOf(bytes), "GBK").includes("\ufffd");
  return codecFor(plainGbk ? "GBK" : name, true);
}

/** The lines that are not plain ASCII, since the code around them would drown them out. */
function sampleOf(bytes: Buffer): Buffer {
  let sample = "";
  for (const [line] of bytes.toString("latin1").matchAll(/[^\n]+/g)) {
    const first = line.search(/[\x80-\xff]/);
    if (first !== -1) sample += `${line.slice(Math.max(0, first - 80), first + SAMPLE_BYTES)}\n`;
    if (sample.length > SAMPLE_BYTES) break;
  }
  return Buffer.from(sample, "latin1");
}

function count(text: string, pattern: RegExp): number {
  return text.match(pattern)?.length ?? 0;
}
