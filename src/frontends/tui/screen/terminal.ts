const PASTE_MARKS_ON = "\x1b[?2004h";
/** Paste marks off, synchronized output off, wrapping on, cursor shown, no style. */
const DEFAULTS = "\x1b[?2004l\x1b[?2026l\x1b[?7h\x1b[?25h\x1b[0m";

/** The terminal's modes. Whichever way the process ends, they are put back. */
export class Terminal {
  #taken = false;

  constructor() {
    process.on("exit", () => this.release());
    // Once the terminal has hung up, reading it or changing its mode fails. SIGHUP deals with that.
    process.stdin.on("error", () => {});
  }

  get taken(): boolean {
    return this.#taken;
  }

  get columns(): number {
    return process.stdout.columns || 80;
  }

  get rows(): number {
    return process.stdout.rows || 24;
  }

  /** Reads the size afresh, since SIGWINCH comes a little after a resize, and not at all to a stopped job. */
  measure(): void {
    (process.stdout as { _refreshSize?(): void })._refreshSize?.();
  }

  write(text: string): void {
    process.stdout.write(text);
  }

  take(): void {
    this.#taken = true;
    process.stdin.setRawMode(true);
    this.write(PASTE_MARKS_ON);
  }

  release(): void {
    if (!this.#taken) return;
    this.#taken = false;
    this.write(DEFAULTS);
    process.stdin.setRawMode(false);
  }
}
