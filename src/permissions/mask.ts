import { MASK, MIN_KEY_LENGTH } from "../host/text-stream.ts";

/** Longest first, in case one key holds another. */
function maskable(keys: readonly string[]): string[] {
  return keys.filter((key) => key.length >= MIN_KEY_LENGTH).sort((a, b) => b.length - a.length);
}

/** A copy of some text or plain data, with every key in its strings masked. */
export function maskAll<T>(value: T, keys: readonly string[], except?: ReadonlySet<string>): T {
  const hidden = maskable(keys);
  if (hidden.length === 0) return value;
  return mapStrings(value, (text) => hidden.reduce((masked, key) => masked.replaceAll(key, MASK), text), except);
}

/** Fields that name things, and are no text. A made-up key such as `lmstudio` must not change a model's id or a path. */
const NAMES: ReadonlySet<string> = new Set(
  "type role kind status origin model id callId sessionId name state blob changes unsure settled left tools".split(" "),
);

/** The same for an entry or an event. Everything that is logged or shown passes through this. */
export function maskRecord<T>(record: T, keys: readonly string[]): T {
  return maskAll(record, keys, NAMES);
}

/** Puts back the keys that `file` holds wherever `value` has their mask. Throws if it cannot tell which goes where. */
export function unmaskAll<T>(value: T, keys: readonly string[], file: string): T {
  const held = maskable(keys).filter((key) => file.includes(key));
  if (held.length === 0) return value;
  const labelOf = (before: string): string => maskAll(before.slice(before.lastIndexOf("\n") + 1), held).trim();
  const places = held.flatMap((key) =>
    file
      .split(key)
      .slice(0, -1)
      .map((before) => ({ key, label: labelOf(before).split(MASK).at(-1) ?? "" })),
  );

  function keyAfter(before: string): string {
    const label = labelOf(before);
    const fitting = places.filter((paths) => paths.label.endsWith(label) || label.endsWith(paths.label));
    const exact = fitting.filter((paths) => paths.label === label);
    const [key, other] = new Set((exact.length > 0 ? exact : fitting).map((paths) => paths.key));
    if (key && !other) return key;
    throw new Error(
      `Not run: ${MASK} stands for a key in that file, and it is not clear which belongs there. Edit the text round a key without including it.`,
    );
  }

  return mapStrings(value, (text) => {
    const pieces = text.split(MASK);
    return pieces.map((piece, index) => (index < pieces.length - 1 ? piece + keyAfter(piece) : piece)).join("");
  });
}

function mapStrings<T>(value: T, change: (text: string) => string, except?: ReadonlySet<string>): T {
  if (typeof value === "string") return change(value) as T;
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, change, except)) as T;
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return value;
  const fields = Object.entries(value).map(([name, item]) => [
    name,
    except?.has(name) ? item : mapStrings(item, change, except),
  ]);
  return Object.fromEntries(fields) as T;
}
