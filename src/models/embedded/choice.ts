import { statSync } from "node:fs";
import { totalmem } from "node:os";
import { basename, resolve } from "node:path";
import { type Paths, withHome } from "../../host/paths.ts";
import type { Progress } from "../../kernel/event.ts";
import type { Thinking } from "../../kernel/model.ts";
import { ConfigError } from "../../util/errors.ts";
import type { Keys } from "../keys.ts";

export const RUNTIME_VERSION = "3.21.1";
/** Unless more is asked for. A longer window takes memory, and a laptop reads it too slowly to be of use. */
export const MOST_WINDOW = 32_768;

const GIB = 2 ** 30;

interface DefaultModel {
  name: string;
  repo: string;
  /** Roughly. The exact size is asked for before the download. */
  bytes: number;
}

/** Each leaves at least a third of the memory to the window and to the user's other programs. */
const SMALLEST: DefaultModel = { name: "Qwen3.5-4B", repo: "unsloth/Qwen3.5-4B-GGUF", bytes: 2.7e9 };
const LARGER: readonly (DefaultModel & { memory: number })[] = [
  { memory: 44 * GIB, name: "Qwen3.6-35B-A3B", repo: "unsloth/Qwen3.6-35B-A3B-GGUF", bytes: 22e9 },
  { memory: 15 * GIB, name: "Qwen3.5-9B", repo: "unsloth/Qwen3.5-9B-GGUF", bytes: 5.7e9 },
];

/** `file` is a path in the repository, or else a quantisation such as Q4_K_M. */
export type HubSource = { kind: "hub"; repo: string; file: string };
export type Source = ({ kind: "file"; path: string } | HubSource) & { id: string; name: string };

/** By all the memory and not by what is free, so that the choice does not change from one run to the next. */
export function defaultModel(memory = Math.min(totalmem(), process.constrainedMemory?.() || Infinity)): DefaultModel {
  return LARGER.find((model) => memory >= model.memory) ?? SMALLEST;
}

/** Reads `local`, `local/PATH`, `local/hf:OWNER/REPO[:QUANT]` or `local/hf:OWNER/REPO/FILE.gguf`. */
export function sourceOf(model: string, paths: Paths): Source {
  const given = model.slice("local/".length);
  if (given === "") {
    const { name, repo } = defaultModel();
    return { kind: "hub", repo, file: "Q4_K_M", id: "local", name };
  }
  if (given.startsWith("hf:")) {
    const [, repo, quant, file] = /^hf:(\w[\w.-]*\/\w[\w.-]*)(?::([\w.-]+)|\/(.+\.gguf))?$/i.exec(given) ?? [];
    if (repo)
      return { kind: "hub", repo, file: file ?? quant?.toUpperCase() ?? "Q4_K_M", id: model, name: basename(repo) };
    throw new ConfigError(
      `Write "${model}" as local/hf:OWNER/REPO, with :QUANT or /FILE.gguf after it to pick a file.`,
    );
  }
  const path = resolve(paths.startDir, withHome(paths.home, given));
  // The id is logged and may be saved, so it must mean the same file from any folder.
  if (statSync(path, { throwIfNoEntry: false })?.isFile())
    return { kind: "file", path, id: `local/${path}`, name: basename(path) };
  throw new ConfigError(
    `There is no model file at ${path}. Give local/PATH.gguf (an absolute path makes two slashes) or local/hf:OWNER/REPO.`,
  );
}

export interface EmbeddedOptions {
  paths: Paths;
  keys: Keys;
  contextWindow?: number;
  thinking?: Thinking;
  emit(progress: Progress): void;
}
