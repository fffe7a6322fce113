import { createHash } from "node:crypto";
import { createReadStream, renameSync, rmSync } from "node:fs";
import { open } from "node:fs/promises";
import { basename, join } from "node:path";
import { entriesOf, makePrivateFolder, statsOf } from "../../host/files.ts";
import type { Paths } from "../../host/paths.ts";
import { codeOf, messageOf } from "../../util/errors.ts";
import type { HubSource } from "./choice.ts";
import type { Hub, HubFile } from "./hub.ts";

const STALL_SECONDS = 60;

export function folderOf({ dataDir }: Paths, { repo, file }: HubSource): string {
  return join(dataDir, "models", repo, encodeURIComponent(file).replace(/^\./, "_"));
}

/** The file to load, once all of the model is there. Its first part is fetched last, so that part is the proof. */
export function findWeights(paths: Paths, source: HubSource): string | undefined {
  const folder = folderOf(paths, source);
  const first = entriesOf(folder).find(({ name }) => /(-00001-of-\d{5}|(?<!-of-\d{5}))\.gguf$/i.test(name));
  return first && join(folder, first.name);
}

/** How much of a file an earlier run has left. */
export function bytesHeld(folder: string, file: HubFile): number {
  return (statsOf(join(folder, basename(file.path))) ?? statsOf(partialOf(folder, file)))?.size ?? 0;
}

/** Named by its hash, so that the rest of a newer version is never added to the start of an older one. */
function partialOf(folder: string, { path, size, sha256 }: HubFile): string {
  return join(folder, `${basename(path)}.${sha256?.slice(0, 12) ?? size}.partial`);
}

export interface Download {
  hub: Hub;
  source: HubSource;
  folder: string;
  signal: AbortSignal;
  progress(): void;
}

/** Goes on from where an earlier run stopped. The file gets its name only once it is whole and has the right hash. */
export async function fetchFile(download: Download, file: HubFile): Promise<void> {
  const { folder, signal } = download;
  const [name, partial] = [basename(file.path), partialOf(folder, file)];
  if (statsOf(join(folder, name))) return;
  makePrivateFolder(folder);
  if (bytesHeld(folder, file) < file.size) await fetchRest(download, file);
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(partial, { signal, highWaterMark: 1 << 20 })) hash.update(chunk);
  if (bytesHeld(folder, file) !== file.size || (file.sha256 && hash.digest("hex") !== file.sha256)) {
    rmSync(partial);
    throw new Error(`${name} was damaged on its way, and has been deleted. Run this again to fetch it afresh.`);
  }
  renameSync(partial, join(folder, name));
}

async function fetchRest({ hub, source, folder, signal, progress }: Download, file: HubFile): Promise<void> {
  const stalled = new AbortController();
  const timer = setTimeout(
    () => stalled.abort(new Error(`Nothing came for ${STALL_SECONDS} s.`)),
    STALL_SECONDS * 1000,
  );
  try {
    const response = await hub.read(source, file, bytesHeld(folder, file), AbortSignal.any([signal, stalled.signal]));
    const output = await open(partialOf(folder, file), response.status === 206 ? "a" : "w");
    try {
      for await (const chunk of response.body ?? []) {
        await output.appendFile(chunk);
        timer.refresh();
        progress();
      }
      if (bytesHeld(folder, file) < file.size) throw new Error("it ended early");
    } catch (error) {
      signal.throwIfAborted();
      const cause =
        codeOf(error) === "ENOSPC" ? `the disk of ${folder} is full` : messageOf(stalled.signal.reason ?? error);
      throw new Error(`The download of ${basename(file.path)} stopped (${cause}). Run this again to go on from there.`);
    } finally {
      await output.close();
    }
  } finally {
    clearTimeout(timer);
  }
}
