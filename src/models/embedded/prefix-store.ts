import { randomUUID } from "node:crypto";
import { existsSync, renameSync, rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import type { LlamaContextSequence } from "node-llama-cpp";
import { entriesOf, makePrivateFolder, statsOf } from "../../host/files.ts";
import { sha256 } from "../../host/hash.ts";

const MOST_BYTES = 1 << 30;

/** Evaluated starts of prompts, kept between runs. A state is used only as far as its tokens match a prompt's. */
export interface PrefixStore {
  load(name: string): Promise<void>;
  save(name: string): Promise<void>;
}

/** `identity` must change with the weights and the runtime, since a state is of use only to those that made it. */
export function prefixStore(folder: string, identity: string, sequence: LlamaContextSequence): PrefixStore {
  const pathOf = (name: string): string => join(folder, `${sha256(`${identity}\0${name}`).slice(0, 32)}.state`);
  return {
    async load(name) {
      const path = pathOf(name);
      if (!existsSync(path)) return;
      try {
        await sequence.loadStateFromFile(path, { acceptRisk: true });
        utimesSync(path, new Date(), new Date());
      } catch {
        await sequence.clearHistory();
      }
    },
    async save(name) {
      const temporary = join(folder, `${randomUUID()}.tmp`);
      try {
        makePrivateFolder(folder);
        await sequence.saveStateToFile(temporary);
        renameSync(temporary, pathOf(name));
        dropOldest(folder);
      } catch {
        rmSync(temporary, { force: true });
      }
    },
  };
}

function dropOldest(folder: string): void {
  const files = entriesOf(folder).map(({ name }) => ({ path: join(folder, name), stats: statsOf(join(folder, name)) }));
  let total = 0;
  for (const { path, stats } of files.sort((a, b) => (b.stats?.mtimeMs ?? 0) - (a.stats?.mtimeMs ?? 0))) {
    total += stats?.size ?? 0;
    if (total > MOST_BYTES) rmSync(path, { force: true });
  }
}
