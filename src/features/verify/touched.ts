import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { entriesOf, statsOf } from "../../host/files.ts";
import { isCache } from "../../host/generated.ts";

const MOST_ENTRIES = 300_000;
const FOLDERS_BETWEEN_RESTS = 100;

/**
 * Whether anything but a cache has been written since `time` in the folders that a fingerprint does not enter.
 * `isUnseen` names those. With too much to look through, the answer is yes.
 */
export async function touchedSince(
  workspace: string,
  time: number,
  isUnseen: (folder: string) => boolean,
): Promise<boolean> {
  const isNew = (path: string): boolean => (statsOf(join(workspace, path))?.ctimeMs ?? time) >= time;
  const folders = [{ path: "", unseen: false }];
  let count = 0;
  for (const [index, { path, unseen }] of folders.entries()) {
    if (index % FOLDERS_BETWEEN_RESTS === 0) await setImmediate();
    const entries = entriesOf(join(workspace, path));
    count += entries.length;
    if (count > MOST_ENTRIES) return true;
    // A folder's time moves when a name in it goes, but also when a cache comes.
    if (unseen && isNew(path) && !entries.some(({ name }) => isCache(name) && isNew(join(path, name)))) return true;
    for (const entry of entries.filter(({ name }) => name !== ".git" && !isCache(name))) {
      const child = join(path, entry.name);
      if (entry.isDirectory()) folders.push({ path: child, unseen: unseen || isUnseen(child) });
      else if (unseen && isNew(child)) return true;
    }
  }
  return false;
}
