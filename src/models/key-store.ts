import { join } from "node:path";
import { makePrivateFolder, PRIVATE_FILE, readTypedFile, writeAtomic } from "../host/files.ts";
import { withLock } from "../host/lock.ts";
import type { Paths } from "../host/paths.ts";
import { ConfigError } from "../util/errors.ts";

const FORMAT = 1;

export function keyFile({ dataDir }: Paths): string {
  return join(dataDir, "keys.json");
}

/** By provider name. */
export function readStoredKeys(paths: Paths): Map<string, string> {
  const text = readTypedFile(keyFile(paths));
  if (!text?.trim()) return new Map();
  const stored = parseQuietly(text);
  const keys = stored?.format === FORMAT && stored.keys instanceof Object ? Object.entries(stored.keys) : undefined;
  if (!keys?.every(([, key]) => typeof key === "string")) {
    throw new ConfigError(`${keyFile(paths)} is damaged, or is from a newer ZenCode. Mend it or delete it.`);
  }
  return new Map(keys);
}

export async function storeKey(paths: Paths, provider: string, key: string): Promise<void> {
  makePrivateFolder(paths.dataDir);
  return withLock(join(paths.dataDir, "keys.lock"), () => {
    const keys = Object.fromEntries(readStoredKeys(paths).set(provider, key));
    writeAtomic(keyFile(paths), `${JSON.stringify({ format: FORMAT, keys }, null, 2)}\n`, PRIVATE_FILE);
  });
}

/** A syntax error quotes the text round it, which here is a key. */
function parseQuietly(text: string): { format?: unknown; keys?: unknown } | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
