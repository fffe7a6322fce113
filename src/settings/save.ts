import { mkdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { makePrivateFolder, PRIVATE_FILE, writeAtomic } from "../host/files.ts";
import { withLock } from "../host/lock.ts";
import { type Paths, realPath } from "../host/paths.ts";
import type { Json } from "../kernel/message.ts";
import { isSettingsFile, type SavedFile, savedPath } from "./files.ts";

/** Gets the key's present value and gives the new one. Undefined removes the key. */
export type Update = (current: Json | undefined) => Json | undefined;

/** Changes one key, and leaves every other byte of the file as it is. Resolves to the file's path. */
export async function saveSetting(
  paths: Paths,
  scope: SavedFile,
  keys: readonly string[],
  update: Update,
): Promise<string> {
  const [{ withKeyUpdated }, parsers] = await Promise.all([import("./edit.ts"), import("./parse.ts")]);
  const parseSettings = scope === "mcp" ? parsers.parseMcpFile : parsers.parseSettings;
  const isShared = scope === "project" || scope === "mcp";
  const path = savedPath(paths, scope);
  await withLock(join(paths.dataDir, "settings.lock"), () => {
    const exists = isSettingsFile(path);
    const [, bom = "", text = ""] = /^(\ufeff?)(.*)$/s.exec(exists ? readFileSync(path, "utf8") : "") ?? [];
    parseSettings(path, text); // a file that cannot be understood is not ours to rewrite
    const changed = withKeyUpdated(text, keys, update);
    parseSettings(path, changed);
    if (isShared) mkdirSync(dirname(path), { recursive: true });
    else makePrivateFolder(dirname(path));
    const newMode = isShared ? undefined : PRIVATE_FILE;
    // Through a link, since people keep their settings in a dotfiles repository.
    writeAtomic(realPath("/", path), bom + changed, exists ? statSync(path).mode & 0o777 : newMode);
  });
  return path;
}
