import { analyse } from "chardet";
import iconv from "iconv-lite";
import type { Codec } from "./encoding.ts";

const SAMPLE_BYTES = 16_384;
const SHORTEST_SAMPLE = 512;
/** With this many bytes that are not ASCII, chardet can be taken at its word. */
const ENOUGH_BYTES = 100;
const SURE = 50;
const FAIRLY_SURE = 20;
const WESTERN = "windows-1252";
/** Files that chardet gives these names are nearly always in the superset. */
const SUPERSETS: Record<string, string> = { "ISO-8859-1": WESTERN, "ISO-8859-9": "windows-1254" };
const MULTI_BYTE = ["GB18030", "Shift_JIS", "Big5", "EUC-KR", "EUC-JP"];
const COMMON = [WESTERN, ...MULTI_BYTE, "windows-1251", "windows-1250"];
/** Punctuation, and the 3,755 characters of GB 2312's first level. */
const EVERYDAY_GBK = /[\xa1-\xa3\xb0-\xd7][\xa1-\xfe]/g;
/** Text in a legacy encoding often holds a valid two-byte UTF-8 sequence here and there, but seldom these. */
const UNLIKELY_BY_CHANCE = /[\xa0-\u017f\u0800-\ufffc]|[\u0180-\u07ff]{3}/g;

type Ranked = { name: string; confidence: number };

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
  if (count(asUtf8, UNLIKELY_BY_CHANCE) >= count(asUtf8, /\ufffd/g)) return undefined;
  // chardet weighs how common the characters are only once it has seen enough of them.
  const ranking = analyse(Buffer.alloc(Math.max(sample.length, SHORTEST_SAMPLE), sample))
    .filter(({ name }) => !/^(UTF|ASCII)/.test(name) && iconv.encodingExists(name))
    .map(({ name, confidence }) => ({ name: SUPERSETS[name] ?? name, confidence }));
  return legacyCodec(likeliest(sample.toString("latin1"), ranking) ?? WESTERN, bytes);
}

/** A few words fit most encodings, and chardet's choice among them is close to chance, so the commoner one wins. */
function likeliest(raw: string, ranking: readonly Ranked[]): string | undefined {
  const confidenceOf = (name: string): number => ranking.find((match) => match.name === name)?.confidence ?? 0;
  const [multiByte = WESTERN] = MULTI_BYTE.toSorted((a, b) => confidenceOf(b) - confidenceOf(a));
  if (confidenceOf(multiByte) >= SURE) return multiByte;
  const evidence = count(raw, /[\x80-\xff]/g);
  if (evidence >= ENOUGH_BYTES && (ranking[0]?.confidence ?? 0) >= FAIRLY_SURE) return ranking[0]?.name;
  // Accents stand among ASCII letters, where other scripts fill whole words.
  const inWords = raw.match(/[\x80-\xff]{3,}|(?<![a-z])[\x80-\xff]{2}(?![a-z])/gi)?.join("").length ?? 0;
  if (inWords <= evidence / 2) return WESTERN;
  if (!/[\x80-\xff]/.test(raw.replace(EVERYDAY_GBK, ""))) return "GB18030";
  if (!/[\x80-\xa7\xa9-\xb7\xb9-\xbf]/.test(raw)) return "windows-1251";
  return ["Shift_JIS", ...MULTI_BYTE].find((name) => confidenceOf(name) > 0);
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
