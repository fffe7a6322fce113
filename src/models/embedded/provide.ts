import { statfsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { makePrivateFolder } from "../../host/files.ts";
import { tryLock } from "../../host/lock.ts";
import { type Env, locate } from "../../host/paths.ts";
import type { Progress } from "../../kernel/event.ts";
import type { Project } from "../../settings/load.ts";
import { ConfigError, messageOf } from "../../util/errors.ts";
import { formatBytes } from "../../util/figures.ts";
import { defaultModel, type EmbeddedOptions, type Source, sourceOf } from "./choice.ts";
import { openHub } from "./hub.ts";
import { findRuntime, installRuntime, runtimePackages } from "./library.ts";
import { bytesHeld, fetchFile, findWeights, folderOf } from "./weights.ts";

const REPORT_MS = 250;
/** Sessions and undo must still have room afterwards. */
const SPARE_BYTES = 200e6;

/** Where the runtime and the weights are, after fetching whichever is missing. With both there, no network is used. */
export async function provide(
  source: Source,
  options: EmbeddedOptions,
  signal: AbortSignal,
): Promise<{ runtime: string; weights: string }> {
  const { paths, emit } = options;
  const found = (): { runtime?: string; weights?: string } => ({
    runtime: findRuntime(paths),
    weights: source.kind === "file" ? source.path : findWeights(paths, source),
  });
  for (let waited = false; ; waited = true) {
    const { runtime, weights } = found();
    if (runtime && weights) return { runtime, weights };
    const release = tryLock(join(paths.dataDir, "models", "fetch.lock"));
    if (typeof release === "number") {
      if (!waited) emit({ type: "activity", text: `Waiting for the download that process ${release} is making` });
      await sleep(REPORT_MS * (1 + Math.random()), undefined, { signal });
      continue;
    }
    try {
      await fetchMissing(source, found(), options, signal);
    } catch (error) {
      signal.throwIfAborted();
      throw withOtherWays(error, source.kind === "hub" && !found().weights);
    } finally {
      release();
    }
    if (!found().runtime || !found().weights) throw new Error(`What was fetched for ${source.name} is incomplete.`);
  }
}

function withOtherWays(error: unknown, lacksWeights: boolean): Error {
  const forWeights = [
    "Download it from a mirror: set HF_ENDPOINT to the mirror's address.",
    "Use a GGUF file that you have: --model local/PATH/TO/FILE.gguf",
  ];
  const ways = [
    ...(lacksWeights ? forWeights : []),
    "Use your own server: --model ollama/ID, or --base-url http://localhost:8080/v1",
    "Set a key, such as GEMINI_API_KEY or ANTHROPIC_API_KEY, and leave out --model.",
  ];
  const message = [messageOf(error), "Other ways to get a model:", ...ways.map((way) => `  - ${way}`)].join("\n");
  return error instanceof ConfigError ? new ConfigError(message) : new Error(message);
}

async function fetchMissing(
  source: Source,
  found: { runtime?: string; weights?: string },
  options: EmbeddedOptions,
  signal: AbortSignal,
): Promise<void> {
  const { paths, emit } = options;
  const root = join(paths.dataDir, "models");
  const weights = source.kind === "hub" && !found.weights ? await planWeights(source, options, signal) : undefined;
  const runtimeBytes = found.runtime ? 0 : runtimePackages().bytes;
  const wanted = [
    ...(found.runtime ? [] : [`the runtime (about ${formatBytes(runtimeBytes)})`]),
    ...(weights ? [`${source.name} (${formatBytes(weights.left)}${weights.left < weights.total ? " more" : ""})`] : []),
  ].join(" and ");
  if (!wanted) return;

  makePrivateFolder(root);
  const { bavail, bsize } = statfsSync(root);
  if (bavail * bsize < runtimeBytes + (weights?.left ?? 0) + SPARE_BYTES) {
    throw new Error(
      `There is no room for ${wanted}: ${root} has ${formatBytes(bavail * bsize)} free. Make room, or set XDG_DATA_HOME to a folder on another disk.`,
    );
  }
  emit({ type: "notice", level: "info", text: `Fetching ${wanted} into ${root}. This is done once.` });
  if (!found.runtime) {
    emit({ type: "activity", text: "Installing the runtime" });
    await installRuntime(options, signal);
  }
  await weights?.fetch();
}

async function planWeights(
  source: Source & { kind: "hub" },
  { paths, emit }: EmbeddedOptions,
  signal: AbortSignal,
): Promise<{ total: number; left: number; fetch(): Promise<void> }> {
  const [hub, folder] = [openHub(paths.env), folderOf(paths, source)];
  const files = await hub.filesOf(source, signal);
  const total = files.reduce((sum, { size }) => sum + size, 0);
  const held = (): number => files.reduce((sum, file) => sum + bytesHeld(folder, file), 0);
  let reported = 0;
  function report(): void {
    reported = Date.now();
    emit({ type: "activity", text: `Downloading ${source.name}`, done: held(), total });
  }
  function progress(): void {
    if (Date.now() - reported >= REPORT_MS) report();
  }
  return {
    total,
    left: Math.max(0, total - held()),
    async fetch() {
      for (const file of files.toReversed()) await fetchFile({ hub, source, folder, signal, progress }, file);
      report();
    },
  };
}

/** What choosing the model `local` would mean on this machine. Sizes are rough, and 0 for what is already here. */
interface EmbeddedOffer {
  name: string;
  weightsBytes: number;
  runtimeBytes: number;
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
  };
}

/** Fetches what the first turn with this `local` model would. */
export async function fetchEmbedded(
  { paths, keys }: Project,
  model: string,
  emit: (progress: Progress) => void,
  signal: AbortSignal,
): Promise<void> {
  await provide(sourceOf(model, paths), { paths, keys, emit }, signal);
}
