import { stdout } from "../../../util/print.ts";
import { clip, widthOf } from "./layout.ts";
import { hasTerminal, releaseTerminal, takeTerminal } from "./terminal.ts";

const FRAME_MS = 25;
/** A terminal may change size well before it says so. Until it has been still this long, rows are kept short. */
const SETTLE_MS = 700;
const SETTLING_WIDTH = 20;

/** Not a plain "erase below": from the top corner, tmux would first copy the screen into its history. */
const ERASE_DOWN = "\r\x1b[2K\x1b[C\x1b[J\r";
const EMPTY: Frame = { rows: [], caret: { row: 0, column: 0 } };

/** The live region: the only rows that are ever redrawn. */
export interface Frame {
  rows: readonly string[];
  caret: { row: number; column: number };
}

/** Writes finished lines once, into the terminal's own scrollback, and keeps a live region beneath them. */
export class Screen {
  readonly #view: () => Frame;
  #finished: string[] = [];
  #drawn: Frame;
  #drawnWidth: number;
  #drawnAt = 0;
  #nextDraw: NodeJS.Timeout | undefined;
  #settling: NodeJS.Timeout | undefined;

  constructor(view: () => Frame, drawn: Frame) {
    this.#view = view;
    this.#drawn = drawn;
    this.#drawnWidth = this.width;
    process.stdout.on("resize", () => this.#resized());
    // Before the terminal is let go, so that a crash's report does not land on top of the prompt.
    process.prependListener("exit", () => this.clear());
  }

  get width(): number {
    return process.stdout.columns || 80;
  }

  get height(): number {
    return process.stdout.rows || 24;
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
    // The size is read afresh, since SIGWINCH comes a little after a resize, and not at all to a stopped job.
    (process.stdout as { _refreshSize?(): void })._refreshSize?.();
    clearTimeout(this.#nextDraw);
    this.#nextDraw = undefined;
    if (hasTerminal()) this.#paint(this.#fitted(this.#view()));
  }

  /** Takes the live region away, and leaves the cursor under the transcript. */
  clear(): void {
    if (hasTerminal()) this.#paint(EMPTY);
  }

  /** Moves what is on the screen into the scrollback, and starts again at the top. */
  scrollAway(): void {
    this.clear();
    stdout().write(`${"\n".repeat(this.height - 1)}\x1b[H`);
  }

  /** Lets another program have the terminal until `use` ends. */
  async lend<T>(use: () => T | Promise<T>): Promise<T> {
    this.clear();
    process.stdin.pause();
    releaseTerminal();
    try {
      return await use();
    } finally {
      takeTerminal();
      process.stdin.resume();
      this.refresh();
    }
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
    stdout().write(`\x1b[?2026h${output.join("")}\x1b[?2026l`);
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

/**
 * How far the cursor is below a frame's first row, once the terminal has narrowed to `width`. Terminals differ, and
 * where one is unknown this counts too few: that leaves a stale row, usually blank, where too many would erase text.
 */
function rowsAboveCursor({ rows, caret }: Frame, width: number): number {
  const { TMUX, TERM = "", TERM_PROGRAM, XTERM_VERSION } = process.env;
  const addedBy = (some: readonly string[]): number =>
    some.reduce((sum, row) => sum + Math.max(0, Math.ceil(widthOf(row) / width) - 1), 0);
  const folded = caret.row + addedBy(rows.slice(0, caret.row));
  // These fold the cursor's own row too.
  if (TMUX || /^(tmux|screen)/.test(TERM)) return folded + Math.floor(caret.column / width);
  // In xterm.js, rows that fold beneath the cursor push it down.
  if (TERM_PROGRAM === "vscode") return folded + addedBy(rows.slice(caret.row + 1));
  // These cut long rows off.
  return XTERM_VERSION || TERM === "linux" ? caret.row : folded;
}
