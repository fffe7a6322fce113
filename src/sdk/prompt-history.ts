import { appendFileSync } from "node:fs";
import { join } from "node:path";
import type { AgentOptions } from "../agent/api.ts";
import { makePrivateFolder, PRIVATE_FILE, readTypedFile, writeAtomic } from "../host/files.ts";
import { locate } from "../host/place.ts";

/** A workspace's past prompts. They are a convenience, so a disk that refuses them stops nothing. */
export interface PromptHistory {
  /** The newest `count`, oldest first. Older ones may be dropped for good. */
  read(count: number): string[];
  append(text: string): void;
}

const FORMAT = 1;

export function openPromptHistory(options: Pick<AgentOptions, "cwd" | "env">): PromptHistory {
  const { projectDir } = locate(options.cwd, options.env);
  const path = join(projectDir, "prompts.jsonl");
  return {
    read(count) {
      const lines = attempt(() => readTypedFile(path)?.trimEnd().split("\n")) ?? [];
      const newest = lines.slice(-count);
      if (lines.length > 2 * count) attempt(() => writeAtomic(path, `${newest.join("\n")}\n`, PRIVATE_FILE));
      return newest.flatMap((line) => {
        const entry = attempt((): { format?: unknown; text?: unknown } | null => JSON.parse(line));
        return entry?.format === FORMAT && typeof entry.text === "string" ? [entry.text] : [];
      });
    },
    append(text) {
      attempt(() => {
        makePrivateFolder(projectDir);
        appendFileSync(path, `${JSON.stringify({ format: FORMAT, text })}\n`, { mode: PRIVATE_FILE });
      });
    },
  };
}

function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
