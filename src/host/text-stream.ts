export const MASK = "[key hidden]";
/** Anything shorter is a stand-in such as `none`, and masking it would spoil ordinary text. */
export const MIN_KEY_LENGTH = 8;
const PROGRESS_MS = 50;
const PROGRESS_LENGTH = 8_000;

export interface TextSink {
  write(text: string): void;
  /** Passes on whatever was being held back. */
  flush(): void;
}

/** Replaces each of `needles` by what `replace` returns, also when it comes in pieces. */
export function replacing(needles: readonly string[], replace: () => string, next: (text: string) => void): TextSink {
  const longestFirst = [...needles].sort((a, b) => b.length - a.length);
  let held = "";

  function pass(text: string, isLast: boolean): void {
    let start = 0;
    while (true) {
      const unsure = isLast ? text.length : Math.min(text.length, ...needles.map((n) => partialAt(text, n, start)));
      const [found] = longestFirst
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
  return replacing(
    keys.filter((key) => key.length >= MIN_KEY_LENGTH),
    () => MASK,
    next,
  );
}

export function masked(keys: readonly string[], text: string): string {
  const parts: string[] = [];
  const sink = masking(keys, (part) => parts.push(part));
  sink.write(text);
  sink.flush();
  return parts.join("");
}

/** Passes text on a few times a second. Of a flood, only the newest gets through. */
export function throttling(next: (text: string) => void): TextSink {
  let pending = "";
  let timer: NodeJS.Timeout | undefined;
  function flush(): void {
    clearTimeout(timer);
    const text = pending.replace(/^[\udc00-\udfff]/, "");
    [pending, timer] = ["", undefined];
    if (text) next(text);
  }
  return {
    write(text) {
      pending = (pending + text.slice(-PROGRESS_LENGTH)).slice(-PROGRESS_LENGTH);
      timer ??= setTimeout(flush, PROGRESS_MS);
    },
    flush,
  };
}
