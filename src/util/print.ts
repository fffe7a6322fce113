// What a subcommand writes for a person. Neither can act on the terminal.

import { escapeControls } from "./escape.ts";

export function print(text: string): void {
  process.stdout.write(`${escapeControls(text)}\n`);
}

/** For what is not the command's result: progress, warnings and errors. */
export function printError(text: string): void {
  process.stderr.write(`${escapeControls(text)}\n`);
}
