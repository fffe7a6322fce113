// What `/` and `@` offer. Each choice's value is the text that it puts in.

import type { Choice, CommandInfo } from "../../../kernel/extension.ts";

const FILES_OFFERED = 30;
/** What a path's match loses, so that source comes before its tests, and both before the page about it. */
const HANDICAPS: readonly [RegExp, number][] = [
  [/(^|\/)docs?\/|\.(mdx?|rst|adoc)$/, 2.5],
  [/(^|[/._])(tests?|spec)[/._]/, 0.5],
];
const SCATTERED = 10;

/** The command or mention that the text ends in, or else nothing. */
export function unfinishedWord(text: string): string {
  return (/^\/[\p{L}\p{N}_:.-]*$/u.exec(text) ?? /(?<=^|[\s(])@(?:"[^"\n]*|[^\s"]*)$/.exec(text))?.[0] ?? "";
}

export function commandChoices(word: string, commands: readonly CommandInfo[]): Choice<string>[] {
  return commands
    .map(({ name, summary }) => ({ label: `/${name}`, detail: summary, value: `/${name}` }))
    .filter(({ value }) => value.toLowerCase().startsWith(word.toLowerCase()))
    .sort((a, b) => Number(b.value === word) - Number(a.value === word));
}

export function fileChoices(word: string, paths: readonly string[]): Choice<string>[] {
  const wanted = word.toLowerCase().replace(/^@"?(\.\/)?/, "");
  return paths
    .map((path) => ({ path, cost: mismatch(path.toLowerCase(), wanted) }))
    .filter(({ cost }) => Number.isFinite(cost))
    .sort((a, b) => a.cost - b.cost || a.path.length - b.path.length)
    .slice(0, FILES_OFFERED)
    .map(({ path }) => ({ label: path, value: mentionOf(path) }));
}

/** Without quotes, a space or a mark of punctuation could end the mention. */
function mentionOf(path: string): string {
  return /^[\p{L}\p{N}_./@+-]+$/u.test(path) && !path.endsWith(".") ? `@${path}` : `@"${path}"`;
}

/** Best is the start of the file's name, then any part of the name, of the path, and last the letters in order. */
function mismatch(path: string, wanted: string): number {
  if (path.includes(wanted)) {
    const name = path.lastIndexOf("/") + 1;
    if (path === wanted) return 0;
    if (path.startsWith(wanted, name)) return 1 + handicapOf(path);
    return (path.includes(wanted, name) ? 2 : 3) + handicapOf(path);
  }
  let at = 0;
  for (let index = 0; index < wanted.length; index++) {
    at = path.indexOf(wanted.charAt(index), at) + 1;
    if (at === 0) return Number.POSITIVE_INFINITY;
  }
  return SCATTERED + handicapOf(path);
}

function handicapOf(path: string): number {
  return HANDICAPS.find(([kind]) => kind.test(path))?.[1] ?? 0;
}
