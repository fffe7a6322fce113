import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { makePrivateFolder, writeAtomic } from "./files.ts";
import type { Paths } from "./paths.ts";

/** The single binary carries ripgrep inside itself, where it cannot be run, so the first search writes it out. */
export function unpackRipgrep(paths: Paths, embedded: string, version: string): string {
  const folder = join(paths.dataDir, "bin");
  const path = join(folder, `rg-${version}-${process.arch}`);
  if (!existsSync(path)) {
    makePrivateFolder(folder);
    writeAtomic(path, readFileSync(embedded), 0o700);
  }
  return path;
}
