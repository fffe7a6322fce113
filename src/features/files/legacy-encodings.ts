import { analyse } from "chardet";
import iconv from "iconv-lite";
import type { Codec } from "./encoding.ts";

const SAMPLE_BYTES = 16_384;
/** With fewer bytes that are not ASCII, or less confidence, chardet's answer is close to chance. */
const ENOUGH_BYTES = 32;
const LEAST_CONFIDENCE = 40;
const WESTERN = "windows-1252";
/** Files that chardet gives these names are nearly always in the superset. */
const SUPERSETS: Record<string, string> = { "ISO-8859-1": WESTERN, "ISO-8859-9": "windows-1254" };
/** What tells a few words of these from Western text: a kana, or characters that are not part of a Latin word. */
const SIGNS = [
  ["Shift_JIS", /[\x82\x83][\x40-\xf1]|(?<![A-Za-z\x80-\xff])([\x88-\x98][\x40-\xfc])+(?![A-Za-z\x80-\xff])/],
  ["GB18030", /[\xa1-\xfe]{4}|(?<![A-Za-z])[\xb0-\xd7][\xa1-\xfe](?![A-Za-z])/],
  ["windows-1251", /[\xe0-\xff]{4}/],
] as const;
/** Text in a legacy encoding often holds a valid two-byte UTF-8 sequence here and there, but seldom these. */
const UNLIKELY_BY_CHANCE = /[\xa0-\u017f\u0800-\ufffc]|[\u0180-\u07ff]{3}/g;

export function codecFor(name: string, guessed = false): Codec {
  return {
    name,
    guessed,
    decode: (bytes) => iconv.decode(bytes, name, { stripBOM: false }),
    encode: (text) => iconv.encode(text, name),
  };
}

/** For bytes that are not valid UTF-8, though they may be UTF-8 with some damage. */
export function guessCodec(bytes: Buffer): Codec {
  const lines = linesBeyondAscii(bytes);
  const sample = Buffer.from(lines, "latin1");
  const fits = (name: string): boolean => !iconv.decode(sample, name).includes("\ufffd");
  const asUtf8 = sample.toString();
  if (count(asUtf8, UNLIKELY_BY_CHANCE) >= count(asUtf8, /\ufffd/g)) return codecFor("UTF-8", true);
  const name =
    (count(lines, /[\x80-\xff]/g) >= ENOUGH_BYTES ? detected(sample) : undefined) ??
    SIGNS.find(([candidate, sign]) => sign.test(lines) && fits(candidate))?.[0];
  // GB18030 holds any character, but a program that expects GBK cannot read what it adds.
  return codecFor(name === "GB18030" && fits("GBK") ? "GBK" : (name ?? WESTERN), true);
}

function detected(sample: Buffer): string | undefined {
  const best = analyse(sample).find(
    ({ name, confidence }) =>
      confidence >= LEAST_CONFIDENCE && !/^(UTF|ASCII)/.test(name) && iconv.encodingExists(name),
  );
  return best && (SUPERSETS[best.name] ?? best.name);
}

/** chardet knows UTF-16 only by its byte order mark. Without one, it shows as mostly ASCII with no control codes. */
export function unmarkedUtf16(bytes: Buffer): Codec | undefined {
  return [codecFor("UTF-16LE"), codecFor("UTF-16BE")].find((codec) => {
    const text = codec.decode(bytes);
    return count(text, /[\t\n\r -~]/g) > Math.max(1, text.length / 2) && !/[^\P{Cc}\t\n\f\r]/u.test(text);
  });
}

/** The code around these lines would drown them out. Each character of the result stands for one byte. */
function linesBeyondAscii(bytes: Buffer): string {
  let sample = "";
  for (const [line] of bytes.toString("latin1").matchAll(/[^\n]+/g)) {
    const first = line.search(/[\x80-\xff]/);
    if (first !== -1) sample += `${line.slice(Math.max(0, first - 80), first + SAMPLE_BYTES)}\n`;
    if (sample.length > SAMPLE_BYTES) break;
  }
  return sample;
}

function count(text: string, pattern: RegExp): number {
  return text.match(pattern)?.length ?? 0;
}
