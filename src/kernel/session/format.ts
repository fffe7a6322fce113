import { isObject, objectOf, parseJson } from "../../util/json.ts";
import type { Entry, LogRecord } from "../event.ts";
import { textOf } from "../message.ts";

const FORMAT = 1;

/** The first line of a log. */
export type Header = {
  type: "session";
  format: number;
  id: string;
  workspace: string;
  forkOf: string | null;
  /** For a fork, the session that its line of forks began with. */
  root?: string;
  at: string;
};

/** A line that is not what ZenCode wrote. */
export class Damage extends Error {}

type Fields = Record<string, unknown>;

/** For each known type, the check of what the history and the totals are built from. */
const SHAPES: Readonly<Record<LogRecord["type"], (entry: Fields) => boolean>> = {
  context: ({ system, tools }) => typeof system === "string" && Array.isArray(tools),
  turn_start: ({ title, turn }) => typeof title === "string" && Number.isInteger(turn),
  message: ({ message }) => isObject(message) && isMessage(message),
  compaction: ({ upTo }) => Number.isInteger(upTo),
  rewind: ({ target }) => Number.isInteger(target),
  turn_end: ({ result }) => isObject(result),
  change: ({ changes }) => Array.isArray(changes),
  undo: ({ changes }) => Array.isArray(changes),
  intent: () => true,
  approval: () => true,
  check: () => true,
  attempts: () => true,
  search: () => true,
  partial: () => true,
  subagent: () => true,
};

/** `type`, `turn` and `at` come first, so that a listing can find and read them without parsing the line. */
export function entryOf(record: LogRecord, turn: number): Entry {
  return Object.assign({ type: record.type, turn, at: new Date().toISOString() }, record);
}

export function headerLine(id: string, workspace: string, fork?: Pick<Header, "forkOf" | "root">): string {
  const at = new Date().toISOString();
  const header: Header = { type: "session", format: FORMAT, id, workspace, forkOf: null, ...fork, at };
  return `${JSON.stringify(header)}\n`;
}

function tooNew(why: string): Error {
  return new Error(`This session was written by a newer ZenCode: ${why}. Update ZenCode.`);
}

export function parseHeader(line: string): Header {
  const header = parseObject(line.trimStart());
  if (header.type !== "session" || typeof header.format !== "number") throw new Damage("it is not a session header");
  if (header.format > FORMAT) throw tooNew(`it is in format ${header.format}, and this version reads ${FORMAT}`);
  return header as Header;
}

/** Undefined for an entry that this version does not know, and may ignore. */
export function parseEntry(line: string): Entry | undefined {
  const entry = parseObject(line);
  const { type } = entry;
  if (typeof type !== "string") throw new Damage("it has no type");
  if (!Object.hasOwn(SHAPES, type)) {
    if (entry.required) throw tooNew(`it needs entries of type "${type}", which this version does not know`);
    return undefined;
  }
  if (!SHAPES[type as LogRecord["type"]](entry)) throw new Damage(`it is not a whole "${type}" entry`);
  return upgraded(entry as Entry);
}

/** Before messages had a `kind`, they could be told apart only by their words. This alone may read those. */
function upgraded(entry: Entry): Entry {
  if (entry.type !== "message" || entry.message.role !== "user") return entry;
  const { message } = entry;
  if (message.source !== "agent" || message.kind) return entry;
  const text = textOf(message);
  const mode = /^You are now in (plan|ask|auto|yolo) mode\./.exec(text)?.[1];
  if (text.startsWith("The user ran this command:")) return { ...entry, message: { ...message, kind: "command" } };
  const kind = mode ? `mode:${mode}` : text.startsWith("This has changed since the session began") && "section";
  return kind ? { ...entry, message: { ...message, kind } } : entry;
}

function parseObject(line: string): Fields {
  const value = parseJson(line);
  if (value === undefined) throw new Damage("it is not valid JSON");
  return objectOf(value);
}

function isMessage({ role, parts, content, usage }: Fields): boolean {
  if (role === "assistant") return isObject(usage) && areParts(parts);
  return (role === "user" || role === "tool") && areParts(content);
}

function areParts(parts: unknown): boolean {
  return Array.isArray(parts) && parts.every((part) => isObject(part) && isPart(part));
}

function isPart({ type, text, input }: Fields): boolean {
  if (type === "call") return typeof input === "string";
  return type === "text" || type === "reasoning" ? typeof text === "string" : typeof type === "string";
}
