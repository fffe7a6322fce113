import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { makePrivateFolder, writeAtomic } from "./files.ts";
import type { Place } from "./place.ts";

/** The single binary carries ripgrep inside itself, where it cannot be run, so the first search writes it out. */
export function unpackRipgrep(place: Place, embedded: string, version: string): string {
  const folder = join(place.dataDir, "bin");
  const path = join(folder, `rg-${version}-${process.arch}`);
  if (!existsSync(path)) {
    makePrivateFolder(folder);
    writeAtomic(path, readFileSync(embedded), 0o700);
  }
  return path;
}
