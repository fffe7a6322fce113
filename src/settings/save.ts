import { mkdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { makePrivateFolder, PRIVATE_FILE, writeAtomic } from "../host/files.ts";
import { withLock } from "../host/lock.ts";
import { type Paths, realPath } from "../host/paths.ts";
import type { Json } from "../kernel/message.ts";
import { withKeyUpdated } from "./edit.ts";
import { isSettingsFile } from "./files.ts";

/** Gets the key's present value and gives the new one. Undefined removes the key. */
export type Update = (current: Json | undefined) => Json | undefined;

/** A file of settings. `shared` is one in the project, which others may read. */
export type SavedFile = { path: string; shared: boolean; parse(path: string, text: string): unknown };

/** Changes one key, and leaves every other byte of the file as it is. Resolves to the file's path. */
export async function saveKey(paths: Paths, file: SavedFile, keys: readonly string[], update: Update): Promise<string> {
  const { path, shared, parse } = file;
  await withLock(join(paths.dataDir, "settings.lock"), () => {
    const exists = isSettingsFile(path);
    const [, bom = "", text = ""] = /^(\ufeff?)(.*)$/s.exec(exists ? readFileSync(path, "utf8") : "") ?? [];
    parse(path, text); // a file that cannot be understood is not ours to rewrite
    const changed = withKeyUpdated(text, keys, update);
    parse(path, changed);
    if (shared) mkdirSync(dirname(path), { recursive: true });
    else makePrivateFolder(dirname(path));
    const newMode = shared ? undefined : PRIVATE_FILE;
    // Through a link, since people keep their settings in a dotfiles repository.
    writeAtomic(realPath("/", path), bom + changed, exists ? statSync(path).mode & 0o777 : newMode);
  });
  return path;
}
