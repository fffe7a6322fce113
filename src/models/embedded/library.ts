import { once } from "node:events";
import { existsSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { findProgram, makePrivateFolder, orNothing } from "../../host/files.ts";
import type { Env, Paths } from "../../host/paths.ts";
import { withoutKeys } from "../../host/shell.ts";
import { type EmbeddedOptions, RUNTIME_VERSION } from "./choice.ts";

export type Library = typeof import("node-llama-cpp");

const NAME = "node-llama-cpp";
/** Roughly, on disk. */
const BYTES = { base: 90e6, vulkan: 85e6, cuda: 570e6 };
const ERROR_LINES = 4;
/** With its own defaults, npm is silent for over two minutes before it says that it is offline. */
const RETRIES = ["--fetch-retry-mintimeout=1000", "--fetch-retry-maxtimeout=2000"];

/** The runtime's packages for this machine alone. Left to itself, npm would fetch those of every kind of GPU. */
export function runtimePackages(): { names: string[]; bytes: number } {
  const { platform, arch } = process;
  const own = platform === "darwin" ? `mac-${arch}${arch === "arm64" ? "-metal" : ""}` : `${platform}-${arch}`;
  const cuda = own === "linux-x64" && ["/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so"].some(existsSync);
  const vulkan = cuda || (own === "linux-x64" && existsSync("/dev/dri/renderD128"));
  const builds = ["", ...(vulkan ? ["-vulkan"] : []), ...(cuda ? ["-cuda", "-cuda-ext"] : [])];
  return {
    names: [NAME, ...builds.map((build) => `@${NAME}/${own}${build}`)],
    bytes: BYTES.base + (vulkan ? BYTES.vulkan : 0) + (cuda ? BYTES.cuda : 0),
  };
}

/** The runtime's entry file: beside this package, or where it was installed before. Never in the workspace. */
export function findRuntime(paths: Paths): string | undefined {
  // The binary has no folder of its own, and would look in the current one.
  const beside = process.versions.bun ? undefined : orNothing(() => createRequire(import.meta.url).resolve(NAME));
  return beside ?? [join(folderOf(paths), "node_modules", NAME, "dist/index.js")].find(existsSync);
}

export function importRuntime(entry: string): Promise<Library> {
  return import(pathToFileURL(entry).href) as Promise<Library>;
}

/** Installs it whole or not at all, and runs no script of any package, so nothing is ever compiled. */
export async function installRuntime({ paths, keys }: EmbeddedOptions, signal: AbortSignal): Promise<void> {
  const draft = `${folderOf(paths)}.partial`;
  const installer = installerFor(paths, draft);
  rmSync(draft, { recursive: true, force: true });
  makePrivateFolder(draft);
  const dependencies = Object.fromEntries(runtimePackages().names.map((name) => [name, RUNTIME_VERSION]));
  writeFileSync(join(draft, "package.json"), JSON.stringify({ private: true, dependencies }));

  const guard = new (await import("../../host/processes.ts")).ProcessGuard();
  const args = ["install", "--ignore-scripts", "--omit=optional", ...installer.flags];
  const env = { ...withoutKeys(paths.env, keys.variables, keys.values()), ...installer.env };
  const { child } = guard.spawn(installer.program, args, { cwd: draft, env });
  let complaint = "";
  child.stdout.resume();
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    complaint += text;
  });
  const [code] = await once(child, "close", { signal }).finally(() => guard.close());
  if (code !== 0) {
    rmSync(draft, { recursive: true, force: true });
    const cause = complaint.trim().split("\n").slice(0, ERROR_LINES).join("\n");
    throw new Error(
      `${NAME} could not be installed. Check your connection and your ~/.npmrc, and run this again.\n${cause}`,
    );
  }
  for (const stale of [join(draft, "cache"), folderOf(paths)]) rmSync(stale, { recursive: true, force: true });
  renameSync(draft, folderOf(paths));
}

/** The binary holds Bun's package manager, so its users need neither Node nor npm. */
function installerFor(paths: Paths, folder: string): { program: string; flags: string[]; env?: Env } {
  if (process.versions.bun) {
    const env = { BUN_BE_BUN: "1", BUN_INSTALL_CACHE_DIR: join(folder, "cache") };
    return { program: process.execPath, flags: ["--no-progress"], env };
  }
  const program = findProgram(paths, "npm");
  if (!program) throw new Error(`The model's runtime, ${NAME}, is installed with npm, which is not on the PATH.`);
  const quiet = ["--loglevel=error", "--no-audit", "--no-fund", "--no-update-notifier"];
  return { program, flags: ["--prefix", folder, ...quiet, ...RETRIES] };
}

function folderOf({ dataDir }: Paths): string {
  return join(dataDir, "models", `runtime-${RUNTIME_VERSION}-${process.arch}`);
}
