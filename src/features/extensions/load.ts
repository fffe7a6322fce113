import { createHash } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { basename, extname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { runInNewContext } from "node:vm";
import { createJiti, type Jiti } from "jiti/static";
import { makePrivateFolder, orNothing, realOrSame, statsOf } from "../../host/files.ts";
import { isInside, type Paths } from "../../host/paths.ts";
import type { Extension, ExtensionHost, Parts } from "../../kernel/extension.ts";
import type { FeatureHost, FeatureParts } from "../../kernel/feature.ts";
import { shortPath } from "../../settings/findings.ts";
import { messageOf } from "../../util/errors.ts";
import { openOutput } from "../../util/print.ts";
import { plural } from "../../util/words.ts";
import { confined, publicLoop, Supervisor, tooSlow, WAIT_SECONDS } from "./confine.ts";

const MAX_FILES = 10_000;
const MAX_FILE_BYTES = 50 * 2 ** 20;
/** It finds too much, as in a comment, and that does no harm: what names no file is passed over. */
const SPECIFIER = /\b(?:from|import|require)(?:[\s(]|\/\*.*?\*\/)*(["'`])([^"'`\n]+)\1/g;

/** One that cannot be opened is named, and left out. */
export async function openExtensions(host: FeatureHost, files: readonly string[]): Promise<FeatureParts[]> {
  const jiti = loaderFor(host.paths);
  const opened: FeatureParts[] = [];
  openOutput();
  for (const file of files) {
    const code = new Supervisor(`The extension ${shortPath(host.paths, file)}`, host.main.warn);
    const parts = await code.attemptAsync("load", async () => {
      if (!isFile(file)) throw new Error("there is no such file.");
      if (isInside(host.workspace, file)) code.assertUnchanged = watchLateImports(jiti, file);
      return confined(await open(jiti, file, publicHost(host, file)), code);
    });
    if (parts) opened.push(parts);
  }
  return opened;
}

function isFile(path: string): boolean {
  return statsOf(realOrSame(path))?.isFile() ?? false;
}

async function open(jiti: Jiti, file: string, host: ExtensionHost): Promise<Parts> {
  const source = readFileSync(file, "utf8");
  // By its name alone, jiti would take `A.TS` for JavaScript.
  const options = { filename: realOrSame(file), ext: extname(file).toLowerCase(), forceTranspile: true };
  let module: unknown;
  try {
    module = withTimeLimit(() => jiti.evalModule(source, options));
  } catch (error) {
    // Code with a top-level await cannot be loaded in one go.
    if ((error as Error | undefined)?.name !== "SyntaxError") throw error;
    module = await jiti.evalModule(source, { ...options, async: true });
  }
  const factory = typeof module === "function" ? (module as Extension) : (module as { default?: Extension })?.default;
  if (typeof factory !== "function") throw new Error("its default export must be a function.");
  return (await withTimeLimit(() => factory(host))) ?? {};
}

/** A timer could not end a loop that never yields. */
function withTimeLimit<T>(work: () => T): T {
  try {
    return runInNewContext("work()", { work }, { timeout: WAIT_SECONDS * 1000 });
  } catch (error) {
    const isTimeout = (error as { code?: string } | undefined)?.code === "ERR_SCRIPT_EXECUTION_TIMEOUT";
    throw isTimeout ? tooSlow("load") : error;
  }
}

function loaderFor({ dataDir }: Paths): Jiti {
  // The usual caches are in node_modules and /tmp, where a command could plant code.
  const fsCache = join(dataDir, "extension-cache");
  makePrivateFolder(fsCache);
  const virtualModules = { "zencode/experimental": {} };
  return createJiti(join(dataDir, "loader.js"), { fsCache, moduleCache: false, tryNative: false, virtualModules });
}

function publicHost({ workspace, paths, main, mode, perform }: FeatureHost, file: string): ExtensionHost {
  const dataDir = join(paths.projectDir, "extensions", basename(file));
  return { workspace, dataDir, main: publicLoop(main), mode, perform };
}

/** What trust is given to: for each file, a digest of its bytes and those of all that it imports. */
export function digestsOf(
  paths: Paths,
  files: readonly string[],
  warn: (text: string) => void,
): Record<string, string> {
  const jiti = loaderFor(paths);
  const digests: Record<string, string> = {};
  for (const file of files) {
    try {
      const sources = sourcesOf(jiti, file);
      digests[file] = `${plural(sources.size, "file")}, ${digestOf(sources)}`;
    } catch (error) {
      warn(`The extension ${shortPath(paths, file)} is left out: ${messageOf(error)}`);
    }
  }
  return digests;
}

/** What is imported after the start is read from disk then, when the model may have rewritten it. */
function watchLateImports(jiti: Jiti, file: string): () => void {
  const sources = sourcesOf(jiti, file);
  const own = [...sources].filter(([path]) => !path.includes("/node_modules/"));
  if (!own.some(([, bytes]) => /\b(import|require)\s*\(/.test(bytes.toString()))) return () => {};
  const stamps = (): string => [...sources.keys()].map((path) => statsOf(path)?.ctimeMs).join();
  const atStart = stamps();
  return () => {
    if (stamps() !== atStart) throw new Error("its code has changed since it was loaded.");
  };
}

/** Found by reading alone, since nothing may run before it is trusted. */
function sourcesOf(jiti: Jiti, entry: string): Map<string, Buffer> {
  const sources = new Map<string, Buffer>();
  const found = new Set([realOrSame(entry)]);
  for (const path of found) {
    if (found.size > MAX_FILES) throw new Error(`it imports more than ${MAX_FILES} files.`);
    const stats = statSync(path);
    if (!stats.isFile() || stats.size > MAX_FILE_BYTES) throw new Error(`${path} is not a file of at most 50 MB.`);
    const bytes = readFileSync(path);
    sources.set(path, bytes);
    for (const [, , specifier = ""] of bytes.toString().matchAll(SPECIFIER)) {
      // A package may have other files for require than for import.
      for (const kind of ["import", "require"]) {
        const options = { parentURL: pathToFileURL(path), conditions: ["node", kind], try: true };
        const url = orNothing(() => jiti.esmResolve(specifier, options));
        // One of Node's own modules comes back as a file that is not there.
        if (url?.startsWith("file:") && isFile(fileURLToPath(url))) found.add(realOrSame(fileURLToPath(url)));
      }
    }
  }
  return sources;
}

function digestOf(sources: ReadonlyMap<string, Buffer>): string {
  const hash = createHash("sha256");
  for (const [path, bytes] of sources) hash.update(`${path}\0${bytes.length}\0`).update(bytes);
  return hash.digest("hex").slice(0, 32);
}
