import { spawn } from "@lydell/node-pty";
import xterm from "@xterm/headless";

export type TerminalOptions = { cwd: string; env: Record<string, string>; columns?: number; rows?: number };

export const KEY = {
  enter: "\r",
  escape: "\x1b",
  tab: "\t",
  shiftTab: "\x1b[Z",
  backspace: "\x7f",
  up: "\x1b[A",
  down: "\x1b[B",
  right: "\x1b[C",
  left: "\x1b[D",
  ctrl: (letter: string) => String.fromCharCode(letter.charCodeAt(0) & 31),
  paste: (text: string) => `\x1b[200~${text}\x1b[201~`,
};

const PATIENCE_MS = 45_000;

/** Runs a program in a real pseudo-terminal, with an emulator to say what a person would see. */
export function openTerminal(command: string[], { cwd, env, columns = 80, rows = 24 }: TerminalOptions) {
  const emulator = new xterm.Terminal({ cols: columns, rows, scrollback: 5000, allowProposedApi: true });
  const [program = "", ...args] = command;
  const child = spawn(program, args, { cwd, env: { TERM: "xterm-256color", ...env }, cols: columns, rows });
  const watchers = new Set<() => void>();
  let raw = "";
  let ended = false;
  child.onData((data) => {
    raw = raw.length > 8e6 ? data : raw + data;
    emulator.write(data, () => {
      for (const watch of watchers) watch();
    });
  });
  const exited = new Promise<number>((resolve) =>
    child.onExit(({ exitCode, signal }) => {
      ended = true;
      emulator.write("", () => resolve(signal ? 128 + signal : exitCode));
    }),
  );

  /** Rows that the terminal wrapped are joined again. */
  function linesFrom(first: number) {
    const { active } = emulator.buffer;
    let text = "";
    for (let row = first; row < active.length; row++) {
      const wraps = active.getLine(row + 1)?.isWrapped;
      const line = active.getLine(row)?.translateToString(true) ?? "";
      text += wraps ? line : `${line.trimEnd()}\n`;
    }
    return text.trimEnd();
  }
  const screen = () => linesFrom(emulator.buffer.active.baseY);
  const text = () => linesFrom(0);

  function until(check: () => unknown, wanted = String(check)) {
    return new Promise<void>((resolve, reject) => {
      const timer = setTimeout(() => {
        watchers.delete(watch);
        reject(new Error(`Never saw ${wanted} in:\n${text().slice(-5000)}`));
      }, PATIENCE_MS);
      function watch() {
        // A frame that is half drawn is not on a real screen yet.
        if (emulator.modes.synchronizedOutputMode || !check()) return;
        clearTimeout(timer);
        watchers.delete(watch);
        resolve();
      }
      watchers.add(watch);
      watch();
    });
  }
  const has = (source: string, wanted: string | RegExp) =>
    typeof wanted === "string" ? source.includes(wanted) : wanted.test(source);
  const caretLine = () => {
    const { active } = emulator.buffer;
    return (
      active
        .getLine(active.baseY + active.cursorY)
        ?.translateToString(true)
        .trimEnd() ?? ""
    );
  };

  return {
    emulator,
    pid: child.pid,
    exited,
    screen,
    /** The scrollback and the screen. */
    text,
    /** What the program wrote, control sequences and all. */
    raw: () => raw,
    caretLine,
    caretColumn: () => emulator.buffer.active.cursorX,
    until,
    see: (wanted: string | RegExp) => until(() => has(text(), wanted), String(wanted)),
    gone: (unwanted: string | RegExp) => until(() => !has(screen(), unwanted), `the end of ${unwanted}`),
    type: (...keys: string[]) => child.write(keys.join("")),
    /** Types a line, and presses Enter once it is on the screen. Resolves when the line has left the caret's row. */
    async enter(line: string) {
      const typed = () => caretLine().slice(0, emulator.buffer.active.cursorX).endsWith(line.slice(-8));
      child.write(line);
      await until(typed, `"${line}" at the caret`);
      child.write(KEY.enter);
      await until(() => !typed(), `"${line}" taken`);
    },
    /** The first cell of the last place where the text shows. */
    cellAt(wanted: string) {
      const { active } = emulator.buffer;
      for (let row = active.length - 1; row >= 0; row--) {
        const column = active.getLine(row)?.translateToString().indexOf(wanted) ?? -1;
        if (column >= 0) return active.getLine(row)?.getCell(column);
      }
      return undefined;
    },
    resize(newColumns: number, newRows = emulator.rows) {
      emulator.resize(newColumns, newRows);
      child.resize(newColumns, newRows);
    },
    async kill(signal = "SIGKILL") {
      if (!ended) child.kill(signal);
      return exited;
    },
  };
}
