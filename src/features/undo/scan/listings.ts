import { readdirSync } from "node:fs";
import { orNothing } from "../../../host/files.ts";
import { diskPath, statAt, type TimeSlicer } from "../disk.ts";
import { isCache } from "../state.ts";
import { isGitName, isRebuiltFolder } from "./skipped-folders.ts";
import { settledTime, type Tree } from "./tree.ts";

/** Each costs two `lstat` calls a command. */
const MOST_FOLDERS = 2000;

type Listing = { ctime: number; names: ReadonlySet<string>; folders: readonly string[] };

/** The names in large ignored folders, so that a removal deep in one is noticed without a look at every file. */
export class Listings {
  #known = new Map<string, Listing | undefined>();

  /** Resolves to the paths that have gone since the last update. */
  async update(tree: Tree, slicer: TimeSlicer): Promise<string[]> {
    const folders = [...tree.uncovered].filter(({ skipped }) => skipped === "other").map(({ path }) => path);
    const listings = new Map<string, Listing | undefined>();
    const gone: string[] = [];
    for (const folder of folders) {
      const was = this.#known.get(folder);
      const now = orNothing(() => list(tree.workspace, folder, was));
      listings.set(folder, now);
      if (was && now && now !== was) {
        for (const name of was.names) if (!now.names.has(name)) gone.push(`${folder}/${name}`);
      }
      folders.push(...(now?.folders.slice(0, Math.max(0, MOST_FOLDERS - folders.length)) ?? []));
      if (slicer.due) await slicer.rest();
    }
    this.#known = listings;
    return gone;
  }
}

function list(workspace: string, folder: string, known: Listing | undefined): Listing | undefined {
  const disk = diskPath(workspace, folder);
  const stats = statAt(disk);
  if (!stats?.isDirectory()) return undefined;
  if (stats.ctimeMs === known?.ctime) return known;
  const ctime = settledTime(stats);
  const entries = readdirSync(disk, { withFileTypes: true });
  const folders = entries
    .filter((entry) => entry.isDirectory() && !isGitName(entry.name))
    .map(({ name }) => `${folder}/${name}`)
    .filter((path) => !isCache(path) && !isRebuiltFolder(workspace, path));
  return { ctime, names: new Set(entries.map(({ name }) => name)), folders };
}
