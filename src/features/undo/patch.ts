import { isUtf8 } from "node:buffer";
import { structuredPatch } from "diff";
import type { FileChange, FileDiff, FileState, Gap } from "../../kernel/change.ts";
import { type Pace, toDisk } from "./disk.ts";
import { PRUNED } from "./go-back.ts";
import { touchesFile } from "./ledger.ts";
import { ancestorsOf, isCache, isInCache } from "./state.ts";
import type { Store } from "./store.ts";

/** Past this, a file is shown as replaced whole, which is just as true. */
const COMPARE_MS = 500;
const CONTEXT_LINES = 3;

/** `text` is undefined when the bytes are not UTF-8 text. */
type Side = { mode: string; text: string | undefined; identity: string };

/** Describes changes for a person. Once `budget` characters of patches are made, the rest have none. */
export async function describe(
  changes: readonly FileChange[],
  store: Store,
  { pace, budget }: { pace: Pace; budget: number },
): Promise<{ files: FileDiff[]; pruned: Gap[] }> {
  const shown = changes.filter((change) => !isInCache(change.path) && (!isCache(change.path) || touchesFile(change)));
  const implied = new Set(shown.flatMap(({ path }) => ancestorsOf(path)));
  const files: FileDiff[] = [];
  const pruned: Gap[] = [];
  let spent = 0;
  for (const step of shown) {
    const { path, before, after } = step;
    const change = before === null ? "created" : after === null ? "deleted" : "modified";
    if (!touchesFile(step)) {
      if (change === "modified" || !implied.has(path)) files.push({ path: `${path}/`, change, patch: "" });
      continue;
    }
    const lost = [before, after].some((state) => state?.kind === "file" && !store.slots.has(state.hash));
    if (lost) pruned.push({ path, reason: PRUNED });
    const patch = spent > budget ? "" : patchOf(path, sideOf(before, store), sideOf(after, store));
    spent += patch.length;
    files.push({ path, change, patch });
    if (pace.due) await pace.rest();
  }
  return { files, pruned };
}

function sideOf(state: FileState, store: Store): Side | undefined {
  if (state?.kind === "link") return { mode: "120000", text: state.target, identity: state.target };
  if (state?.kind === "unsaved") return { mode: "", text: undefined, identity: state.stamp };
  if (state?.kind !== "file") return undefined;
  const bytes = store.read(state.hash);
  const text = bytes && isUtf8(bytes) && !bytes.includes(0) ? bytes.toString() : undefined;
  return { mode: state.mode & 0o100 ? "100755" : "100644", text, identity: state.hash };
}

function patchOf(path: string, from: Side | undefined, to: Side | undefined): string {
  const sameBytes = from?.identity === to?.identity;
  if (!sameBytes && [from, to].some((side) => side && side.text === undefined)) return "";
  if (from && to && (from.mode === "120000") !== (to.mode === "120000")) {
    return patchOf(path, from, undefined) + patchOf(path, undefined, to);
  }
  if (sameBytes && from?.mode === to?.mode) return "";
  const [a, b] = [quoted(`a/${path}`), quoted(`b/${path}`)];
  const lines = [`diff --git ${a} ${b}`];
  if (!from) lines.push(`new file mode ${to?.mode}`);
  else if (!to) lines.push(`deleted file mode ${from.mode}`);
  else if (from.mode !== to.mode) lines.push(`old mode ${from.mode}`, `new mode ${to.mode}`);
  const hunks = sameBytes ? [] : hunksOf(from?.text ?? "", to?.text ?? "");
  const tab = path.includes(" ") ? "\t" : ""; // tells `patch` where the name ends
  if (hunks.length > 0) lines.push(`--- ${from ? a + tab : "/dev/null"}`, `+++ ${to ? b + tab : "/dev/null"}`);
  return `${[...lines, ...hunks].join("\n")}\n`;
}

function hunksOf(from: string, to: string): string[] {
  const options = { context: CONTEXT_LINES, timeout: COMPARE_MS };
  const compared = from && to ? structuredPatch("", "", from, to, undefined, undefined, options) : undefined;
  const range = (start: number, count: number): string => `${count === 0 ? start - 1 : start},${count}`;
  return (compared?.hunks ?? (from || to ? [wholeHunk(from, to)] : [])).flatMap((hunk) => [
    `@@ -${range(hunk.oldStart, hunk.oldLines)} +${range(hunk.newStart, hunk.newLines)} @@`,
    ...hunk.lines,
  ]);
}

type Hunk = { oldStart: number; oldLines: number; newStart: number; newLines: number; lines: string[] };

function wholeHunk(from: string, to: string): Hunk {
  const linesOf = (text: string): string[] => text.match(/[^\n]*\n|[^\n]+/g) ?? [];
  const marked = (mark: string, line: string): string =>
    mark + (line.endsWith("\n") ? line.slice(0, -1) : `${line}\n\\ No newline at end of file`);
  const [removed, added] = [linesOf(from), linesOf(to)];
  const lines = [...removed.map((line) => marked("-", line)), ...added.map((line) => marked("+", line))];
  return { oldStart: 1, oldLines: removed.length, newStart: 1, newLines: added.length, lines };
}

/** As git writes a name that holds more than printable characters. */
function quoted(name: string): string {
  const octal = (character: string): string =>
    Array.from(Buffer.from(toDisk(character)), (byte) => `\\${byte.toString(8).padStart(3, "0")}`).join("");
  const escaped = name.replace(/["\\\p{C}]/gu, octal);
  return escaped === name ? name : `"${escaped}"`;
}
