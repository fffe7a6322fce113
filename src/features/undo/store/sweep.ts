import { join } from "node:path";
import { entriesOf, isFolder, removeTree } from "../../../host/files.ts";
import { holdersOf } from "../../../host/lock.ts";
import type { Paths } from "../../../host/paths.ts";
import { linesOf } from "../../../kernel/session/log-file.ts";
import { TimeSlicer } from "../disk.ts";
import { Store } from "./store.ts";
import { keepOnly } from "./store-session.ts";

/** A blob's hash, or an id in the trash. Quotes inside a string are escaped, so this finds only fields. */
const REFERENCE = /(?<="(?:hash|id)":")[^"/]+/g;

/** After sessions were removed: drops all that the others cannot need. The next scan copies the present files again. */
export async function sweep({ projectDir }: Paths, say: (text: string) => void): Promise<void> {
  const [store, slicer] = [new Store(projectDir), new TimeSlicer()];
  if (!isFolder(store.folder)) return;
  const release = await store.hold(slicer);
  const releaseAlone = store.holdAlone();
  try {
    const pathsIn = (folder: string): string[] => entriesOf(folder).map(({ name }) => join(folder, name));
    const all = pathsIn(join(projectDir, "sessions"));
    // An open session relies on copies that its log does not name yet.
    if (!releaseAlone || all.some((path) => path.endsWith(".lock") && holdersOf(path).length > 0))
      return say("A folder's undo data is in use by an open session, and is left for the next prune.");
    const logs = all.filter((path) => path.endsWith(".jsonl"));
    const crashNotes = all.flatMap((path) => pathsIn(join(path, "calls")));
    const needed = new Set<string>();
    for (const path of [...logs, ...crashNotes]) {
      for (const { text } of linesOf(path)) for (const name of text.match(REFERENCE) ?? []) needed.add(name);
    }
    await store.refresh(slicer);
    await keepOnly(store, needed, slicer);
    // Git's objects, whose ids have a dot, are named by no log, so they stay while any session does.
    const stays = (id: string): boolean => needed.has(id) || (id.includes(".") && logs.length > 0);
    for (const id of store.trash.ids()) if (!stays(id)) removeTree(store.trash.pathOf(id));
    if (logs.length > 0) return;
    for (const name of ["git", "trees", "used", "activity.jsonl"]) removeTree(join(store.folder, name));
  } finally {
    await store.close();
    releaseAlone?.();
    release();
  }
}
