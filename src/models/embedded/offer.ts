import { type Env, locate } from "../../host/paths.ts";
import type { Progress } from "../../kernel/event.ts";
import type { Project } from "../../settings/load.ts";
import { defaultModel, NOT_IN_BINARY, sourceOf } from "./choice.ts";
import { findRuntime, runtimePackages } from "./library.ts";
import { findWeights } from "./weights.ts";

/** What choosing the model `local` would mean on this machine. Sizes are rough, and 0 for what is already here. */
export interface EmbeddedOffer {
  name: string;
  weightsBytes: number;
  runtimeBytes: number;
  /** Why this build cannot run it, and what to run instead. */
  unavailable?: string;
}

/** Looks only at the disk. The download starts with the first turn. */
export function embeddedOffer({ cwd, env }: { cwd?: string; env?: Env } = {}): EmbeddedOffer {
  const paths = locate(cwd, env);
  const source = sourceOf("local", paths);
  const { name, bytes } = defaultModel();
  return {
    name,
    weightsBytes: source.kind === "hub" && findWeights(paths, source) ? 0 : bytes,
    runtimeBytes: findRuntime(paths) ? 0 : runtimePackages().bytes,
    unavailable: process.versions.bun ? NOT_IN_BINARY : undefined,
  };
}

/** Fetches what the first turn with this `local` model would. */
export async function fetchEmbedded(
  { paths, keys }: Project,
  model: string,
  emit: (progress: Progress) => void,
  signal: AbortSignal,
): Promise<void> {
  const { provide } = await import("./provide.ts");
  await provide(sourceOf(model, paths), { paths, keys, emit }, signal);
}
