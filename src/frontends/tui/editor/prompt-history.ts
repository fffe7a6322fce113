import { appendFileSync } from "node:fs";
import { join } from "node:path";
import type { AgentOptions } from "../../../agent/api.ts";
import { makePrivateFolder, orNothing, PRIVATE_FILE, readTypedFile, writeAtomic } from "../../../host/files.ts";
import { locate } from "../../../host/paths.ts";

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
      const lines = orNothing(() => readTypedFile(path)?.trimEnd().split("\n")) ?? [];
      const newest = lines.slice(-count);
      if (lines.length > 2 * count) orNothing(() => writeAtomic(path, `${newest.join("\n")}\n`, PRIVATE_FILE));
      return newest.flatMap((line) => {
        const entry = orNothing((): { format?: unknown; text?: unknown } | null => JSON.parse(line));
        return entry?.format === FORMAT && typeof entry.text === "string" ? [entry.text] : [];
      });
    },
    append(text) {
      orNothing(() => {
        makePrivateFolder(projectDir);
        appendFileSync(path, `${JSON.stringify({ format: FORMAT, text })}\n`, { mode: PRIVATE_FILE });
      });
    },
  };
}
