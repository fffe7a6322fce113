import { open } from "node:fs/promises";
import { type ImageType, imageType, MAX_IMAGE_BYTES, whyUnsendable } from "../../host/image.ts";
import { textPart } from "../../kernel/message.ts";
import type { Action, Output } from "../../kernel/tool.ts";
import { plural, sizeInWords } from "../../util/words.ts";
import { type Codec, type Encoding, encodingOf, UTF8 } from "./encoding.ts";
import {
  assertRegular,
  type FileContext,
  fingerprint,
  missing,
  READ_FLAGS,
  reading,
  readStart,
  roomFor,
  SMALL_FILE,
  statOf,
  type Target,
  targetOf,
  withNotes,
} from "./target.ts";

type ReadInput = { path: string; offset?: number; limit?: number };

const DEFAULT_LINES = 2000;
const LONGEST_LINE = 2000;
/** How much of a big file is looked at to tell what it is. */
const START_BYTES = 64 * 1024;
/** What the notice on a cut line takes up. */
const CUT_NOTICE = 50;

/** `start` is the whole file, unless it is big. */
type TextFile = Encoding & { target: Target; size: number; start: Buffer };

/** `first` counts from 1. `room` and `longestLine` are in bytes. */
type PageRequest = { first: number; limit: number; room: number; longestLine: number; countAll: boolean };
/** `bytes` is the line without its LF, or just its start if `size` is greater. */
type Line = { bytes: Buffer; size: number; ended: boolean };
/** `total` is known only if the scan reached the end of the file. */
type Page = { lines: Line[]; total?: number };

export function planRead(context: FileContext, input: ReadInput): Action {
  const { offset = 0, limit = 0 } = input;
  if (offset < 0) throw new Error("offset is a line number, and the first line is 1.");
  const { paths } = context;
  const target = targetOf(paths, input.path);
  const first = offset || 1;
  const range = limit > 0 ? `:${first}-${first + limit - 1}` : first > 1 ? `:${first}-` : "";
  return reading(paths, target, `read ${target.shown}${range}`, ({ signal }) =>
    read(context, target, first, limit > 0 ? limit : undefined, signal),
  );
}

async function read(
  context: FileContext,
  target: Target,
  first: number,
  limit: number | undefined,
  signal: AbortSignal,
): Promise<Output> {
  const stats = statOf(target);
  if (!stats) throw await missing(context, target);
  assertRegular(target, stats);
  const { size } = stats;
  // Files under /proc have content, though their size is 0.
  const start = readStart(target.real, size > 0 && size <= SMALL_FILE ? size : START_BYTES);
  const image = imageType(start);
  if (image) return readImage(context, target, image, size);

  const encoding = await encodingOf(size > SMALL_FILE ? wholeCharacters(start) : start);
  const output = encoding
    ? await readText({ ...encoding, target, size, start }, first, limit, roomFor(context), signal)
    : summarised(`${target.shown} is a binary file of ${sizeInWords(size)}, so it is not shown.`, "binary file");
  context.seen.set(target.real, fingerprint(stats, start));
  return output;
}

function readImage(context: FileContext, target: Target, type: ImageType, size: number): Output {
  const summary = `${type.toUpperCase()} image, ${sizeInWords(size)}`;
  const what = `${target.shown} is a ${summary}`;
  const model = context.model();
  if (!model.seesImages) throw new Error(`${what}, and the model ${model.id} cannot see images.`);
  if (size > MAX_IMAGE_BYTES)
    throw new Error(`${what}. The limit is ${sizeInWords(MAX_IMAGE_BYTES)}: read a smaller copy.`);
  const bytes = readStart(target.real, size);
  const reason = whyUnsendable(bytes, type);
  if (reason) throw new Error(`${what}, but ${reason}.`);
  return {
    content: [textPart(`${what}.`), { type: "media", mime: `image/${type}`, blob: context.session.putBlob(bytes) }],
    display: { type: "summary", text: summary },
  };
}

/** The start of a big file may end in the middle of a character, which would make UTF-8 look like something else. */
function wholeCharacters(start: Buffer): Buffer {
  const last = start.findLastIndex((byte) => byte < 0x80 || byte >= 0xc0);
  return last > 0 ? start.subarray(0, last) : start;
}

async function readText(
  file: TextFile,
  first: number,
  limit: number | undefined,
  room: number,
  signal: AbortSignal,
): Promise<Output> {
  const { target, size, start, bom } = file;
  const small = size <= SMALL_FILE;
  const body = start.subarray(bom);
  if (body.length === 0) return summarised(`[${target.shown} is empty.]`, "empty");
  const newline = file.codec.encode("\n");
  const byteRoom = room * newline.length;
  const fits = small && body.length <= byteRoom;
  if (fits && first === 1 && limit === undefined) {
    const text = file.codec.decode(body).replaceAll("\r\n", "\n");
    return summarised(withNotes(text, [encodingNote(file.codec)]), plural(lineCount(text), "line"));
  }

  const longestLine = fits || limit === 1 ? byteRoom : Math.min(byteRoom, LONGEST_LINE * newline.length);
  const request = { first, limit: limit ?? DEFAULT_LINES, room: byteRoom, longestLine, countAll: small };
  const { lines, total } = await pageOf(small ? [body] : chunksOf(target.real, bom, signal), newline, request);
  if (lines.length === 0) {
    throw new Error(`offset ${first} is past the end of ${target.shown}, which has ${plural(total ?? 0, "line")}.`);
  }
  const codec = small || bom > 0 || file.codec !== UTF8 ? file.codec : await codecOfPage(lines);
  const last = first + lines.length - 1;
  const whole = first === 1 && last === total;
  const range = `${first}-${last} of ${total ?? `a ${sizeInWords(size)} file`}`;
  const notes = [
    !whole && `Lines ${range}.`,
    last !== total && `Go on with offset=${last + 1}.`,
    limit !== 1 && lines.some(isCut) && "To see more of a cut line, read it alone with limit=1.",
    encodingNote(codec),
  ];
  const text = lines.map((line) => lineText(line, codec)).join("");
  return summarised(withNotes(text, notes), whole ? plural(last, "line") : `lines ${range}`);
}

/** A big file may start as plain ASCII, and show its encoding only later. */
async function codecOfPage(lines: readonly Line[]): Promise<Codec> {
  const uncut = lines.filter((line) => !isCut(line)).flatMap(({ bytes }) => [bytes, UTF8.encode("\n")]);
  const { codec = UTF8 } = (await encodingOf(Buffer.concat(uncut))) ?? {};
  return codec.guessed ? codec : UTF8;
}

function isCut({ bytes, size }: Line): boolean {
  return bytes.length < size;
}

function lineText(line: Line, codec: Codec): string {
  const text = codec.decode(line.bytes);
  if (isCut(line)) return `${text.replace(/\ufffd$/, "")}… [line cut: it has ${sizeInWords(line.size)}]\n`;
  return line.ended ? `${text.replace(/\r$/, "")}\n` : text;
}

function lineCount(text: string): number {
  let count = text.endsWith("\n") ? 0 : 1;
  for (let at = text.indexOf("\n"); at !== -1; at = text.indexOf("\n", at + 1)) count++;
  return count;
}

function encodingNote(codec: Codec): string | false {
  return codec !== UTF8 && `Encoding: ${codec.guessed ? "probably " : ""}${codec.name}. Edits keep it.`;
}

function summarised(content: string, text: string): Output {
  return { content, display: { type: "summary", text } };
}

/** A file from `position` on. Each chunk is valid only until the next is asked for. */
async function* chunksOf(path: string, position: number, signal: AbortSignal): AsyncGenerator<Buffer> {
  const file = await open(path, READ_FLAGS);
  try {
    const buffer = Buffer.allocUnsafe(SMALL_FILE);
    for (let at = position; ; ) {
      signal.throwIfAborted();
      const { bytesRead } = await file.read(buffer, 0, buffer.length, at);
      if (bytesRead === 0) return;
      at += bytesRead;
      yield buffer.subarray(0, bytesRead);
    }
  } finally {
    await file.close();
  }
}

/** Picks out a range of lines without decoding, or holding on to, anything else. `newline` is LF in their encoding. */
async function pageOf(
  chunks: Iterable<Buffer> | AsyncIterable<Buffer>,
  newline: Buffer,
  { first, limit, room, longestLine, countAll }: PageRequest,
): Promise<Page> {
  const lines: Line[] = [];
  let pieces: Buffer[] = [];
  let [number, size, used, full] = [1, 0, 0, false];

  function endLine(ended: boolean): void {
    if (number >= first && !full) {
      used += Math.min(size, longestLine + CUT_NOTICE) + newline.length;
      full = used > room && lines.length > 0;
      if (!full) lines.push({ bytes: Buffer.concat(pieces), size, ended });
      full ||= lines.length === limit;
      pieces = [];
    }
    number++;
    size = 0;
  }

  for await (const chunk of chunks) {
    for (let at = 0; at < chunk.length; ) {
      if (full && !countAll) return { lines };
      const found = indexOfNewline(chunk, newline, at);
      const end = found === -1 ? chunk.length : found;
      if (number >= first && !full && size < longestLine) {
        pieces.push(Buffer.from(chunk.subarray(at, Math.min(end, at + longestLine - size))));
      }
      size += end - at;
      if (found !== -1) endLine(true);
      at = end + newline.length;
    }
  }
  if (size > 0) endLine(false);
  return { lines, total: number - 1 };
}

function indexOfNewline(chunk: Buffer, newline: Buffer, from: number): number {
  if (newline.length === 1) return chunk.indexOf(0x0a, from);
  let at = chunk.indexOf(newline, from);
  // In a wide encoding, the same bytes can also straddle two characters.
  while (at !== -1 && at % newline.length !== 0) at = chunk.indexOf(newline, at + 1);
  return at;
}
