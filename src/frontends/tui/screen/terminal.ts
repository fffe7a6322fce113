import { stdout } from "../../../util/print.ts";

// The terminal's modes. Whichever way the process ends, they are put back.

const PASTE_MARKS_ON = "\x1b[?2004h";
/** Paste marks off, synchronized output off, wrapping on, cursor shown, no style. */
const DEFAULTS = "\x1b[?2004l\x1b[?2026l\x1b[?7h\x1b[?25h\x1b[0m";

process.on("exit", releaseTerminal);
// Once the terminal has hung up, reading it or changing its mode fails. SIGHUP deals with that.
process.stdin.on("error", () => {});

let taken = false;

export function hasTerminal(): boolean {
  return taken;
}

export function takeTerminal(): void {
  taken = true;
  process.stdin.setRawMode(true);
  stdout().write(PASTE_MARKS_ON);
}

export function releaseTerminal(): void {
  if (!taken) return;
  taken = false;
  stdout().write(DEFAULTS);
  process.stdin.setRawMode(false);
}
