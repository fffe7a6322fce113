// The agent's share of a file that the user has edited too.

import type { FileChange, FileState } from "../../../kernel/change.ts";
import { extend, type Histories } from "../change-index.ts";
import type { TimeSlicer } from "../disk.ts";
import type { View } from "../restore/plan.ts";
import { byPath, sameState } from "../state.ts";
import type { Store } from "../store/store.ts";
import { type Edit, editsBetween, NO_BYTES, textIn, withEdits } from "./edits.ts";

/**
 * `after` is the file as it is now, and `before` is the same without the agent's work. It is `mixed` if the user has
 * rewritten some of that work, so that the rest may not stand alone.
 */
export type Share = FileChange & { mixed: boolean };

/** `displaced` are the lines that the agent removed just above this one. `amends` replaced one of the agent's. */
type Line = { text: string; isAgents: boolean; amends: boolean; displaced: readonly string[] };

/** What is left in the files of these changes, sorted by path. */
export async function sharesOf(
  steps: readonly FileChange[],
  view: View,
  store: Store,
  slicer: TimeSlicer,
): Promise<Share[]> {
  const histories: Histories = new Map();
  for (const step of steps) extend(histories, step);
  const shares: Share[] = [];
  for (const [path, history] of histories) {
    const now = view.at(path);
    const share = shareOf(sinceLastReset(history, now), now, store);
    if (share && !sameState(share.before, share.after)) shares.push(share);
    if (slicer.due) await slicer.rest();
  }
  return shares.sort(byPath);
}

/** When the user puts a file back as it once was, as `git restore` does, all that came between is gone. */
function sinceLastReset(history: readonly FileChange[], now: FileState): FileChange[] {
  const kept: FileChange[] = [];
  function backTo(state: FileState): void {
    const at = kept.findIndex(({ before }) => sameState(before, state));
    if (at >= 0) kept.length = at;
  }
  for (const change of history) {
    backTo(change.before);
    kept.push(change);
  }
  backTo(now);
  return kept;
}

function shareOf(history: readonly FileChange[], now: FileState, store: Store): Share | undefined {
  const [first, last] = [history[0], history.at(-1)];
  if (!first || !last || (now === null && last.after !== null)) return undefined;
  // What has no copy is known only by the log's word.
  if (first === last && (sameState(last.after, now) || last.after?.kind === "unsaved"))
    return { ...first, mixed: false };
  const { path } = first;
  const lines = trace([...history.flatMap(({ before, after }) => [before, after]), now], store);
  if (!lines || now?.kind !== "file") return { path, before: first.before, after: last.after, mixed: true };
  const text = lines.map(({ text, isAgents, displaced }) => displaced.join("") + (isAgents ? "" : text)).join("");
  const [oldMode = now.mode] = history.flatMap(({ before, after }) =>
    before?.kind === "file" && after?.kind === "file" && before.mode !== after.mode ? before.mode : [],
  );
  const without: FileState = { kind: "file", hash: store.put(Buffer.from(text, "latin1")), mode: oldMode };
  const before = first.before === null && text === "" ? null : without;
  return { path, before, after: now, mixed: lines.some(({ amends }) => amends) };
}

/** Follows each line through versions that the user and the agent made by turns. An empty line stands for the end. */
function trace(versions: readonly FileState[], store: Store): Line[] | undefined {
  let lines: Line[] = [{ text: "", isAgents: false, amends: false, displaced: [] }];
  let old = NO_BYTES;
  for (const [index, version] of versions.entries()) {
    const fresh = textIn(version, store);
    if (!fresh) return undefined;
    lines = withEdits(lines, editsBetween(lines, old, fresh), (edit) => replace(lines, edit, index % 2 === 1));
    old = fresh;
  }
  return lines;
}

/** The lines that take the place of these. What those had displaced passes to them, or to the line below. */
function replace(lines: readonly Line[], { from, to, texts }: Edit, isAgents: boolean): Line[] {
  const gone = lines.slice(from, to);
  let displaced = gone.flatMap((line) =>
    isAgents && !line.isAgents ? [...line.displaced, line.text] : line.displaced,
  );
  let amends = false;
  if (!isAgents) {
    // A line that the user has put back is no longer one that the agent removed.
    const typed = new Set(texts);
    const stillGone = (some: readonly string[]): string[] => some.filter((text) => !typed.delete(text));
    let start = from;
    while (lines[start - 1]?.isAgents) start--;
    displaced = stillGone(displaced);
    for (const line of [...lines.slice(start, from), ...lines.slice(to, to + 1)]) {
      line.displaced = stillGone(line.displaced);
    }
    amends = typed.size > 0 && gone.some((line) => line.isAgents || line.amends);
    if (amends && !lines[to]?.isAgents) displaced = [];
  }
  const added = texts.map((text): Line => ({ text, isAgents, amends, displaced: [] }));
  const heir = added[0] ?? lines[to];
  if (heir) heir.displaced = [...displaced, ...heir.displaced];
  return added;
}
