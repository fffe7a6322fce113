import { mergeBytes } from "../../../host/merge.ts";
import type { FileChange, FileState } from "../../../kernel/change.ts";
import { messageOf } from "../../../util/errors.ts";
import { gapIn, idOf, isFolder, sameState } from "../state.ts";
import type { Store } from "../store/store.ts";

export const PRUNED = "its copy has been pruned from the undo store, or is damaged";

/** How far a path can go back. A `conflict` may pass once the user has dealt with it; a `gap` never will. */
export type Restored = { state: FileState; merged: boolean; conflict?: string; gap?: string };

/** Reverses a path's changes, newest first, keeping whatever others did between and after them. */
export function restorePath(
  store: Store,
  history: readonly FileChange[],
  current: FileState,
  isAtHand = (id: string): boolean => store.trash.has(id),
): Restored {
  let restored: Restored = { state: current, merged: false };
  for (const change of history.toReversed()) {
    const next = reverse(store, change, restored.state, isAtHand);
    restored = { ...next, merged: restored.merged || next.merged };
    if (next.conflict ?? next.gap) break;
  }
  return restored;
}

function reverse(store: Store, change: FileChange, current: FileState, isAtHand: (id: string) => boolean): Restored {
  const { before, after } = change;
  const stay = { state: current, merged: false };
  function become(state: FileState, merged = false): Restored {
    const id = idOf(state);
    if (id && !isAtHand(id))
      return { ...stay, conflict: "it is no longer where the turn moved it, nor in undo's trash" };
    return state?.kind === "file" && !store.read(state.hash) ? { ...stay, conflict: PRUNED } : { state, merged };
  }

  if (sameState(current, before)) return stay;
  const gap = gapIn(change);
  if (gap) return { ...stay, gap };
  if (current?.kind === "unsaved" && !current.id) {
    return { ...stay, conflict: `what is there now would be lost, since ${current.reason}; move it away first` };
  }
  if (sameState(current, after)) return become(before);
  // Putting something where there is nothing destroys nothing. This also finishes a swap that a crash cut in two.
  if (current === null && (before?.kind !== after?.kind || idOf(before))) return become(before);
  if (isFolder(current) && isFolder(before)) return stay;
  if (isFolder(current) && isFolder(after)) return become(before);
  if (current?.kind !== "file" || after?.kind !== "file" || before?.kind !== "file") {
    return {
      ...stay,
      conflict: current === null ? "removed since" : after === null ? "created since" : "changed since",
    };
  }

  const mode = current.mode === after.mode ? before.mode : current.mode;
  if (current.hash === after.hash) return become({ ...before, mode }, true);
  if (before.hash === after.hash || before.hash === current.hash) return become({ ...current, mode }, true);
  const [now, base, wanted] = [current, after, before].map(({ hash }) => store.read(hash));
  if (!now || !base || !wanted) return { ...stay, conflict: PRUNED };
  const merged = mergeBytes(now, base, wanted);
  if (typeof merged === "string") return { ...stay, conflict: merged };
  try {
    return { state: { kind: "file", hash: store.put(merged), mode }, merged: true };
  } catch (error) {
    return { ...stay, conflict: messageOf(error) };
  }
}
