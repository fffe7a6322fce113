import { locate } from "../../host/place.ts";
import type { AgentOptions } from "../../index.ts";
import type { Progress } from "../../kernel/event.ts";
import { loadSettings } from "../../settings/load.ts";
import { loadKeys } from "../keys.ts";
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
export function embeddedOffer({ cwd, env }: Pick<AgentOptions, "cwd" | "env"> = {}): EmbeddedOffer {
  const place = locate(cwd, env);
  const source = sourceOf("local", place);
  const { name, bytes } = defaultModel();
  return {
    name,
    weightsBytes: source.kind === "hub" && findWeights(place, source) ? 0 : bytes,
    runtimeBytes: findRuntime(place) ? 0 : runtimePackages().bytes,
    unavailable: process.versions.bun ? NOT_IN_BINARY : undefined,
  };
}

/** Fetches what the first turn with this `local` model would. */
export async function fetchEmbedded(
  model: string,
  emit: (progress: Progress) => void,
  signal: AbortSignal,
): Promise<void> {
  const place = locate();
  const { settings } = await loadSettings(place, {}, false);
  const keys = await loadKeys({ place, settings, warn() {} });
  const { provide } = await import("./provide.ts");
  await provide(sourceOf(model, place), { place, keys, emit }, signal);
}
