import { shown } from "../screen/layout.ts";

/** The end of a running call's output that is kept, in characters. */
const KEPT = 256_000;

export function appendOutput(output: string, more: string): string {
  const all = output + more;
  // Cut seldom, since each cut copies the rest.
  return all.length > 2 * KEPT ? `[earlier output is not kept]\n${all.slice(-KEPT)}` : all;
}

/** Output as safe lines. Of a line that was redrawn, as a progress bar is, only its last state. */
export function outputLines(output: string): string[] {
  const text = output.trimEnd();
  return text ? text.split(/\r*\n/).map((line) => shown(line.slice(line.lastIndexOf("\r") + 1))) : [];
}

export function lastLines(output: string, count: number): string[] {
  return outputLines(output.slice(-count * 2000)).slice(-count);
}
