export const MASK = "[key hidden]";
/** Anything shorter is a stand-in such as `none`, and masking it would spoil ordinary text. */
export const MIN_KEY_LENGTH = 8;

export interface TextSink {
  write(text: string): void;
  /** Passes on whatever was being held back. */
  flush(): void;
}

/** Replaces each of `needles` by what `replace` returns, also when it comes in pieces. Of two at one place, the first wins. */
export function replacing(needles: readonly string[], replace: () => string, next: (text: string) => void): TextSink {
  let held = "";

  function pass(text: string, isLast: boolean): void {
    let start = 0;
    while (true) {
      const unsure = isLast ? text.length : Math.min(text.length, ...needles.map((n) => partialAt(text, n, start)));
      const [found] = needles
        .map((needle) => ({ at: text.indexOf(needle, start), needle }))
        .filter(({ at }) => at >= 0 && at < unsure)
        .sort((a, b) => a.at - b.at);
      const plain = text.slice(start, found?.at ?? unsure);
      if (plain) next(plain);
      if (!found) {
        held = text.slice(unsure);
        return;
      }
      const replacement = replace();
      if (replacement) next(replacement);
      start = found.at + found.needle.length;
    }
  }
  return { write: (text) => pass(held + text, false), flush: () => pass(held, true) };
}

/** Where the end of `text` could be the start of `needle`, or the length of `text` if it could not. */
function partialAt(text: string, needle: string, from: number): number {
  let at = Math.max(from, text.length - needle.length + 1);
  while (at < text.length && !needle.startsWith(text.slice(at))) at++;
  return at;
}

export function masking(keys: readonly string[], next: (text: string) => void): TextSink {
  return replacing(maskable(keys), () => MASK, next);
}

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
    const fitting = places.filter((place) => place.label.endsWith(label) || label.endsWith(place.label));
    const exact = fitting.filter((place) => place.label === label);
    const [key, other] = new Set((exact.length > 0 ? exact : fitting).map((place) => place.key));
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
