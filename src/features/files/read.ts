import { imageType, readImage } from "../../host/image.ts";
import type { Action, Output } from "../../kernel/tool.ts";
import { plural } from "../../util/words.ts";
import { assertRegular, fingerprint, readStart, SMALL_FILE, statOf } from "./disk.ts";
import { type Codec, type Encoding, encodingOf, UTF8 } from "./encoding.ts";
import { chunksOf, type Line, pageOf } from "./page.ts";
import { type FileContext, reading, roomFor, type Target, targetOf } from "./target.ts";
import { sizeInWords, withNotes } from "./wording.ts";

export type ReadInput = { path: string; offset?: number; limit?: number };

const DEFAULT_LINES = 2000;
const LONGEST_LINE = 2000;
/** How much of a big file is looked at to tell what it is. */
const START_BYTES = 64 * 1024;

/** `start` is the whole file, unless it is big. */
type TextFile = Encoding & { target: Target; size: number; start: Buffer };

export function plan(context: FileContext, input: ReadInput): Action {
  const { offset = 0, limit = 0 } = input;
  if (offset < 0) throw new Error("offset is a line number, and the first line is 1.");
  const { paths } = context.needs;
  const target = targetOf(paths, input.path);
  const first = offset || 1;
  const range = limit > 0 ? `:${first}-${first + limit - 1}` : first > 1 ? `:${first}-` : "";
  return reading(paths, target, `read ${target.shown}${range}`, ({ signal }) =>
    read(context, target, first, limit > 0 ? limit : undefined, signal),
  );
}

async function read(
  { needs, seen }: FileContext,
  target: Target,
  first: number,
  limit: number | undefined,
  signal: AbortSignal,
): Promise<Output> {
  const stats = statOf(target);
  if (!stats) throw await (await import("./missing.ts")).missing(needs, target);
  assertRegular(target, stats);
  const { size } = stats;
  // Files under /proc have content, though their size is 0.
  const start = readStart(target.real, size > 0 && size <= SMALL_FILE ? size : START_BYTES);
  const image = imageType(start);
  if (image) return readImage(needs, target, image, size);

  const encoding = await encodingOf(size > SMALL_FILE ? wholeCharacters(start) : start);
  const output = encoding
    ? await readText({ ...encoding, target, size, start }, first, limit, roomFor(needs), signal)
    : summarised(`${target.shown} is a binary file of ${sizeInWords(size)}, so it is not shown.`, "binary file");
  seen.set(target.real, fingerprint(stats, start));
  return output;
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
