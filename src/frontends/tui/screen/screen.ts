import type { Frame } from "./frame.ts";
import { clip } from "./layout.ts";
import { rowsAboveCursor } from "./reflow.ts";
import type { Terminal } from "./terminal.ts";

const FRAME_MS = 25;
/** A terminal may change size well before it says so. Until it has been still this long, rows are kept short. */
const SETTLE_MS = 700;
const SETTLING_WIDTH = 20;

/** Not a plain "erase below": from the top corner, tmux would first copy the screen into its history. */
const ERASE_DOWN = "\r\x1b[2K\x1b[C\x1b[J\r";
const EMPTY: Frame = { rows: [], caret: { row: 0, column: 0 } };

/** Writes finished lines once, into the terminal's own scrollback, and keeps a live region beneath them. */
export class Screen {
  readonly #terminal: Terminal;
  readonly #view: () => Frame;
  #finished: string[] = [];
  #drawn: Frame;
  #drawnWidth: number;
  #drawnAt = 0;
  #nextDraw: NodeJS.Timeout | undefined;
  #settling: NodeJS.Timeout | undefined;

  constructor(terminal: Terminal, view: () => Frame, drawn: Frame) {
    this.#terminal = terminal;
    this.#view = view;
    this.#drawn = drawn;
    this.#drawnWidth = terminal.columns;
    process.stdout.on("resize", () => this.#resized());
    // Before the terminal is let go, so that a crash's report does not land on top of the prompt.
    process.prependListener("exit", () => this.clear());
  }

  get width(): number {
    return this.#terminal.columns;
  }

  get height(): number {
    return this.#terminal.rows;
  }

  print(lines: readonly string[]): void {
    for (const line of lines) this.#finished.push(line);
    this.refresh();
  }

  /** Draws soon. Any number of changes within one frame's time cost one draw. */
  refresh(): void {
    this.#nextDraw ??= setTimeout(() => this.draw(), Math.max(0, this.#drawnAt + FRAME_MS - performance.now()));
  }

  /** Draws now what was to be drawn soon, so that a key shows at once. */
  flush(): void {
    if (this.#nextDraw) this.draw();
  }

  draw(): void {
    this.#terminal.measure();
    clearTimeout(this.#nextDraw);
    this.#nextDraw = undefined;
    if (this.#terminal.taken) this.#paint(this.#fitted(this.#view()));
  }

  /** Takes the live region away, and leaves the cursor under the transcript. */
  clear(): void {
    if (this.#terminal.taken) this.#paint(EMPTY);
  }

  /** Moves what is on the screen into the scrollback, and starts again at the top. */
  scrollAway(): void {
    this.clear();
    this.#terminal.write(`${"\n".repeat(this.height - 1)}\x1b[H`);
  }

  bell(): void {
    this.#terminal.write("\x07");
  }

  #resized(): void {
    clearTimeout(this.#settling);
    this.#settling = setTimeout(() => {
      this.#settling = undefined;
      this.draw();
    }, SETTLE_MS);
    this.refresh();
  }

  /** A row that scrolled off the top could never be erased, so the region is always shorter than the screen. */
  #fitted({ rows, caret }: Frame): Frame {
    const room = Math.max(1, this.height - 1);
    const first = Math.min(caret.row, Math.max(0, rows.length - room));
    const row = caret.row - first;
    const others = this.#settling ? Math.min(SETTLING_WIDTH, this.width) : this.width;
    return {
      rows: rows.slice(first, first + room).map((text, index) => clip(text, index === row ? this.width : others)),
      caret: { row, column: Math.min(caret.column, this.width - 1) },
    };
  }

  #paint(frame: Frame): void {
    const { rows, caret } = frame;
    const kept = this.#unchangedRows(frame);
    const narrower = this.width < this.#drawnWidth;
    const output = [up(narrower ? rowsAboveCursor(this.#drawn, this.width) : this.#drawn.caret.row - kept), ERASE_DOWN];
    for (const line of this.#finished) output.push(line, "\x1b[0m\r\n");
    for (const row of rows.slice(kept, caret.row)) output.push(row, "\x1b[0m\r\n");
    // From the caret down nothing may wrap, even if the width has just changed, or the way back up would be wrong.
    output.push("\x1b[?7l", rows.slice(caret.row).join("\x1b[0m\r\n"), "\x1b[0m\x1b[?7h");
    output.push(up(rows.length - 1 - caret.row), `\x1b[${caret.column + 1}G`);
    this.#terminal.write(`\x1b[?2026h${output.join("")}\x1b[?2026l`);
    this.#finished = [];
    this.#drawn = frame;
    this.#drawnWidth = this.width;
    this.#drawnAt = performance.now();
  }

  #unchangedRows({ rows, caret }: Frame): number {
    if (this.#finished.length > 0 || this.width !== this.#drawnWidth) return 0;
    const most = Math.min(caret.row, this.#drawn.caret.row);
    let count = 0;
    while (count < most && rows[count] === this.#drawn.rows[count]) count++;
    return count;
  }
}

function up(rows: number): string {
  return rows > 0 ? `\x1b[${rows}A` : "";
}
