import { parseKey } from "@earendil-works/pi-tui/dist/keys.js";

/** `name` is such as `enter`, `ctrl+c` or `alt+left`. */
export type Input = { type: "key"; name: string } | { type: "text" | "paste"; text: string };

const PASTE_START = "\x1b[200~";
const PASTE_END = "\x1b[201~";
/** How long the rest of an escape sequence, or of a marked paste, may take to come. */
const SEQUENCE_MS = 40;
const MARKED_PASTE_MS = 3000;
/** Input this close together is one burst, which no person types. */
const BURST_MS = 25;
/** The longest pause between the chunks of a paste that has no marks. */
const PASTE_GAP_MS = 120;
const PASTE_CHARS = 1000;
const MAX_PASTE_MB = 16;

type Paste = { marked: boolean; parts: string[]; bytes: number };

// biome-ignore-start lint/suspicious/noControlCharactersInRegex: keys are control characters
const TEXT = /^[^\x00-\x1f\x7f]+/;
const PASTED = /^[^\x00-\x08\x0b\x0c\x0e-\x1f\x7f]+/;
const KEY = /^(?:\x1b\[[0-?]*[ -/]*[@-~]|\x1bO.|\x1b[^\x1b]|.)/s;
const UNFINISHED = /^\x1b(?:\[[0-?]*[ -/]*|O)?$/;
// biome-ignore-end lint/suspicious/noControlCharactersInRegex: see above

/** Turns what the terminal sends, however it is cut into chunks, into keys, typed text and pastes. */
export class Keyboard {
  readonly #emit: (input: Input) => void;
  readonly #refuse: (reason: string) => void;
  #unread = "";
  #paste: Paste | undefined;
  /** Enter waits a moment: if text follows at once, it was a line end in a paste without marks. */
  #heldEnter = false;
  #lastChunkAt = Number.NEGATIVE_INFINITY;
  #timer: NodeJS.Timeout | undefined;

  constructor(emit: (input: Input) => void, refuse: (reason: string) => void) {
    this.#emit = emit;
    this.#refuse = refuse;
  }

  feed(chunk: string): void {
    clearTimeout(this.#timer);
    const inBurst = chunk.length > 1 || performance.now() - this.#lastChunkAt < PASTE_GAP_MS;
    this.#lastChunkAt = performance.now();
    this.#unread += chunk;
    while (this.#unread && (this.#paste?.marked ? this.#readMarkedPaste(this.#paste) : this.#readNext()));
    const wait = this.#patience(inBurst);
    if (wait !== undefined) this.#timer = setTimeout(() => this.#quiet(), wait);
  }

  #patience(inBurst: boolean): number | undefined {
    if (this.#paste) return this.#paste.marked ? MARKED_PASTE_MS : PASTE_GAP_MS;
    if (this.#heldEnter) return inBurst ? PASTE_GAP_MS : BURST_MS;
    return this.#unread ? SEQUENCE_MS : undefined;
  }

  /** If the process was busy, the next chunk may be waiting already. It is read before the pause is believed. */
  #quiet(): void {
    const seen = this.#lastChunkAt;
    setImmediate(() => {
      if (this.#lastChunkAt !== seen) return;
      this.#release();
      this.#key(this.#take(this.#unread.length));
    });
  }

  /** False when more must come before anything can be read. */
  #readNext(): boolean {
    if (UNFINISHED.test(this.#unread)) return false;
    const run = PASTED.exec(this.#unread)?.[0];
    if (run && (this.#paste || this.#heldEnter || run.length >= PASTE_CHARS || /[\r\n].|.\t./s.test(run))) {
      this.#paste ??= { marked: false, parts: this.#heldEnter ? ["\r"] : [], bytes: 0 };
      this.#heldEnter = false;
      gather(this.#paste, this.#take(run.length));
      return true;
    }
    this.#release();
    const text = TEXT.exec(this.#unread)?.[0];
    const token = this.#take((text ?? KEY.exec(this.#unread)?.[0] ?? this.#unread).length);
    if (text) this.#emit({ type: "text", text });
    else if (token === PASTE_START) this.#paste = { marked: true, parts: [], bytes: 0 };
    else if (token === "\r") this.#heldEnter = true;
    else this.#key(token);
    return true;
  }

  #readMarkedPaste(paste: Paste): boolean {
    const end = this.#unread.indexOf(PASTE_END);
    if (end < 0) {
      const lastEscape = this.#unread.lastIndexOf("\x1b");
      const endHasBegun = lastEscape >= 0 && PASTE_END.startsWith(this.#unread.slice(lastEscape));
      gather(paste, this.#take(endHasBegun ? lastEscape : this.#unread.length));
      return false;
    }
    gather(paste, this.#take(end));
    this.#take(PASTE_END.length);
    this.#release();
    return true;
  }

  #release(): void {
    const [paste, enter] = [this.#paste, this.#heldEnter];
    [this.#paste, this.#heldEnter] = [undefined, false];
    if (paste && isTooLong(paste)) {
      this.#refuse(`A paste is limited to ${MAX_PASTE_MB} MB. Save it to a file, and name the file in the prompt.`);
    } else if (paste) this.#emit({ type: "paste", text: paste.parts.join("").replace(/\r\n?/g, "\n") });
    if (enter) this.#emit({ type: "key", name: "enter" });
  }

  #key(sequence: string): void {
    const name = sequence === "\n" ? "ctrl+j" : sequence && parseKey(sequence);
    if (name) this.#emit({ type: "key", name });
  }

  #take(length: number): string {
    const taken = this.#unread.slice(0, length);
    this.#unread = this.#unread.slice(length);
    return taken;
  }
}

export function keyOf(input: Input): string {
  return input.type === "key" ? input.name : "";
}

function isTooLong({ bytes }: Paste): boolean {
  return bytes > MAX_PASTE_MB * 2 ** 20;
}

/** A paste that is too long is still read to its end, or the rest of it would be taken for keys. */
function gather(paste: Paste, text: string): void {
  paste.bytes += Buffer.byteLength(text);
  if (!isTooLong(paste)) paste.parts.push(text);
}
