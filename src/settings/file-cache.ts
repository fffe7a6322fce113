import { statSync } from "node:fs";
import { dirname } from "node:path";
import { version } from "../../package.json";
import { makePrivateFolder, orNothing, PRIVATE_FILE, smallText, writeAtomic } from "../host/files.ts";

type Stored<T> = { version: string; paths: readonly string[]; stamps: string; value: T };

/**
 * What `read` gave last time, unless one of the `sources` has changed. It is kept in `file`, which only this version
 * of ZenCode uses, and which may be deleted at any time.
 */
export async function cachedIn<T>(file: string, sources: () => readonly string[], read: () => Promise<T>): Promise<T> {
  const stored = orNothing((): Stored<T> => JSON.parse(smallText(file)));
  if (stored?.version === version && stored.paths?.map(stampOf).join() === stored.stamps) return stored.value;

  // Stamped first, so that a change during the reading is noticed next time.
  const paths = [...new Set(sources())];
  const stamps = paths.map(stampOf).join();
  const value = await read();
  orNothing(() => {
    makePrivateFolder(dirname(file));
    writeAtomic(file, JSON.stringify({ version, paths, stamps, value } satisfies Stored<T>), PRIVATE_FILE);
  });
  return value;
}

function stampOf(path: string): string {
  const stats = orNothing(() => statSync(path));
  return `${stats?.ctimeMs} ${stats?.size}`;
}
