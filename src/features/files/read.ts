import type { Stats } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { linesOf, withLf } from "../../host/diff.ts";
import { type ImageType, imageType, MAX_IMAGE_BYTES, whyUnsendable } from "../../host/image.ts";
import { textPart } from "../../kernel/message.ts";
import type { Action, Output } from "../../kernel/tool.ts";
import { firstWithin, plural, sizeInWords } from "../../util/words.ts";
import { type Encoding, encodingOf, UTF8 } from "./encoding.ts";
import {
  assertRegular,
  type FileContext,
  fingerprint,
  readInto,
  reading,
  roomFor,
  SMALL_FILE,
  type Target,
  targetOf,
  withNotes,
} from "./target.ts";

type ReadInput = { path: string; offset?: number; limit?: number };

const DEFAULT_LINES = 2000;
const LONGEST_LINE = 2000;
/** A page is taken from this many bytes, which hold a small file whole. No code unit is split at their end. */
const WINDOW = SMALL_FILE + 4;

/** For every read, since most files fill little of a window. What is kept of it must be copied out at once. */
let scratch: Buffer | undefined;

type TextFile = Encoding & { target: Target; size: number };

export async function planRead(context: FileContext, input: ReadInput): Promise<Action> {
  const { offset = 0, limit = 0 } = input;
  if (offset < 0) throw new Error("offset is a line number, and the first line is 1.");
  const target = await targetOf(context, input.path);
  const first = offset || 1;
  const range = limit > 0 ? `:${first}-${first + limit - 1}` : first > 1 ? `:${first}-` : "";

  async function read(stats: Stats, signal: AbortSignal): Promise<Output> {
    assertRegular(target, stats);
    const { size } = stats;
    const start = Buffer.from(windowOf(target, 0));
    const image = imageType(start);
    if (image) return readImage(context, target, image, size);
    const encoding = await encodingOf(wholeCharacters(start));
    const output = encoding
      ? await readPage({ ...encoding, target, size }, first, Math.max(limit, 0), roomFor(context), signal)
      : summarised(`${target.shown} is a binary file of ${sizeInWords(size)}, so it is not shown.`, "binary file");
    context.seen.set(target.real, fingerprint(stats, start));
    return output;
  }
  return reading(context, target, `read ${target.shown}${range}`, read);
}

function windowOf(target: Target, position: number): Buffer {
  scratch ??= Buffer.allocUnsafe(WINDOW);
  return readInto(scratch, target.real, position);
}

function readImage(context: FileContext, target: Target, type: ImageType, size: number): Output {
  const summary = `${type.toUpperCase()} image, ${sizeInWords(size)}`;
  const what = `${target.shown} is a ${summary}`;
  const model = context.model();
  if (!model.seesImages) throw new Error(`${what}, and the model ${model.id} cannot see images.`);
  if (size > MAX_IMAGE_BYTES)
    throw new Error(`${what}. The limit is ${sizeInWords(MAX_IMAGE_BYTES)}: read a smaller copy.`);
  const bytes = readInto(Buffer.allocUnsafe(size), target.real);
  const reason = whyUnsendable(bytes, type);
  if (reason) throw new Error(`${what}, but ${reason}.`);
  return {
    content: [textPart(`${what}.`), { type: "media", mime: `image/${type}`, blob: context.session.putBlob(bytes) }],
    display: { type: "summary", text: summary },
  };
}

/** A full window may end in the middle of a character, which would make UTF-8 look like something else. */
function wholeCharacters(bytes: Buffer): Buffer {
  const last = bytes.findLastIndex((byte) => byte < 0x80 || byte >= 0xc0);
  return bytes.length === WINDOW && last > 0 ? bytes.subarray(0, last) : bytes;
}

/** A `limit` of 0 means that none was given. `room` is in bytes of UTF-8. */
async function readPage(
  file: TextFile,
  first: number,
  limit: number,
  room: number,
  signal: AbortSignal,
): Promise<Output> {
  const { target, size, bom } = file;
  const { bytes, skipped } = await windowAt(file, first, signal);
  // A big file may start as plain ASCII, and show its encoding only later.
  const isUnsettled = size > SMALL_FILE && bom === 0 && file.codec === UTF8;
  const { codec } = (isUnsettled && (await encodingOf(wholeCharacters(bytes)))) || file;
  const lines = linesOf(withLf(codec.decode(bytes)));
  const total = bytes.length < WINDOW ? skipped + lines.length : undefined;
  if (total === 0) return summarised(`[${target.shown} is empty.]`, "empty");
  if (total !== undefined && first > total) {
    throw new Error(`offset ${first} is past the end of ${target.shown}, which has ${plural(total, "line")}.`);
  }
  if (total === undefined && lines.length > 1) lines.pop(); // it may go on past the window

  const fits = size - bom <= room;
  const longest = fits || limit === 1 ? room : Math.min(room, LONGEST_LINE);
  const wanted = lines.slice(0, limit || (fits ? undefined : DEFAULT_LINES));
  const cut = wanted.map((line) => shortened(line, longest));
  const page = cut.slice(0, Math.max(1, firstWithin(cut, room, Buffer.byteLength).length));
  const last = first + page.length - 1;
  const whole = first === 1 && last === total;
  const range = `${first}-${last} of ${total ?? `a ${sizeInWords(size)} file`}`;
  const notes = [
    !whole && `Lines ${range}.`,
    last !== total && `Go on with offset=${last + 1}.`,
    limit !== 1 &&
      page.some((line, at) => line !== lines[at]) &&
      "To see more of a cut line, read it alone with limit=1.",
    codec !== UTF8 && `Encoding: ${codec.guessed ? "probably " : ""}${codec.name}. Edits keep it.`,
  ];
  return summarised(withNotes(page.join(""), notes), whole ? plural(last, "line") : `lines ${range}`);
}

function shortened(line: string, longest: number): string {
  if (Buffer.byteLength(line) <= longest) return line;
  const bytes = Buffer.from(line.replace(/\n$/, ""));
  if (bytes.length <= longest) return line;
  const start = bytes.toString("utf8", 0, longest).replace(/\ufffd$/, "");
  return `${start}… [line cut: it has ${bytes.length < WINDOW ? "" : "over "}${sizeInWords(bytes.length)}]\n`;
}

function summarised(content: string, text: string): Output {
  return { content, display: { type: "summary", text } };
}

/** The bytes from line `first` on, found without decoding or keeping those before. Past the end, those of the last line. */
async function windowAt(
  file: TextFile,
  first: number,
  signal: AbortSignal,
): Promise<{ bytes: Buffer; skipped: number }> {
  const newline = file.codec.encode("\n");
  let skipped = 0;
  for (let position = file.bom; ; await setImmediate(undefined, { signal })) {
    const bytes = windowOf(file.target, position);
    let start = 0;
    for (; skipped < first - 1; skipped++) {
      const end = indexOfNewline(bytes, newline, start);
      if (end === -1) break;
      start = end + newline.length;
    }
    const isThere = skipped === first - 1;
    if (bytes.length < WINDOW || (isThere && start === 0))
      return { bytes: Buffer.from(bytes.subarray(start)), skipped };
    position += isThere ? start : WINDOW;
  }
}

function indexOfNewline(chunk: Buffer, newline: Buffer, from: number): number {
  if (newline.length === 1) return chunk.indexOf(0x0a, from);
  let at = chunk.indexOf(newline, from);
  // In a wide encoding, the same bytes can also straddle two characters.
  while (at !== -1 && at % newline.length !== 0) at = chunk.indexOf(newline, at + 1);
  return at;
}
