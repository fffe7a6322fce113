import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { isFolder, realOrSame, smallText } from "../files.ts";
import type { Env, Paths } from "../paths.ts";

/** `folder` is under HOME unless `variable` moves it. Where no layer can cover it, `redirects` point elsewhere. */
type Cache = { name: string; folder: string; variable?: string; redirects?: readonly string[] };

const CACHES: readonly Cache[] = [
  {
    name: "xdg",
    folder: ".cache",
    variable: "XDG_CACHE_HOME",
    redirects: ["PIP_CACHE_DIR", "UV_CACHE_DIR", "YARN_CACHE_FOLDER", "GOCACHE"],
  },
  { name: "npm", folder: ".npm", variable: "npm_config_cache", redirects: ["npm_config_cache"] },
  { name: "cargo", folder: ".cargo", variable: "CARGO_HOME" },
  { name: "go", folder: "go/pkg/mod", variable: "GOMODCACHE", redirects: ["GOMODCACHE"] },
  { name: "pnpm", folder: ".local/share/pnpm", variable: "PNPM_HOME" },
  {
    name: "bun",
    folder: ".bun/install/cache",
    variable: "BUN_INSTALL_CACHE_DIR",
    redirects: ["BUN_INSTALL_CACHE_DIR"],
  },
  { name: "maven", folder: ".m2" },
  { name: "gradle", folder: ".gradle", variable: "GRADLE_USER_HOME", redirects: ["GRADLE_USER_HOME"] },
];

const GO_PROXY = "https://proxy.golang.org,direct";

/** `kept` holds what this workspace's commands have written over the user's cache at `path`. */
type PresentCache = { name: string; path: string; kept: string };

/** Lets package managers read the user's caches and write to them, while the real ones never change. */
export class Caches {
  /** For the caches that no layer covers. It must be writable in the sandbox. */
  readonly spare: string;
  readonly #paths: Paths;
  readonly #store: string;

  constructor(paths: Paths) {
    this.#paths = paths;
    this.#store = realOrSame(join(paths.projectDir, "caches"));
    this.spare = join(this.#store, "spare");
  }

  present(): PresentCache[] {
    const all = CACHES.map((cache) => ({
      name: cache.name,
      path: this.#pathOf(cache),
      kept: join(this.#store, cache.name),
    }));
    return all.filter(({ path }) => isFolder(path));
  }

  /** The variables that send package managers away from the caches that have no layer, and so are read-only. */
  redirects(layered: ReadonlyMap<string, unknown>): Env {
    const entries = CACHES.flatMap((cache) => {
      const path = this.#pathOf(cache);
      if (layered.has(path)) return [];
      const names = [...(cache.redirects ?? []), ...(cache.variable && !isFolder(path) ? [cache.variable] : [])];
      const moved = names.map((name) => [name, join(this.spare, name.toLowerCase())]);
      return [...moved, ...Object.entries(isFolder(path) ? this.#readThrough(cache.name, path) : {})];
    });
    return Object.fromEntries(entries);
  }

  /** Go and Gradle can take what the user has downloaded from a cache that they cannot write. */
  #readThrough(name: string, path: string): Env {
    if (name === "gradle") return { GRADLE_RO_DEP_CACHE: join(path, "caches") };
    if (name !== "go") return {};
    const { env, home, configDir } = this.#paths;
    const configHome = process.platform === "darwin" ? join(home, "Library/Application Support") : dirname(configDir);
    const saved = /^GOPROXY=(.+)$/m.exec(smallText(join(configHome, "go/env")))?.[1];
    return { GOPROXY: `${pathToFileURL(join(path, "cache/download"))},${env.GOPROXY || saved || GO_PROXY}` };
  }

  #pathOf({ folder, variable }: Cache): string {
    const given = variable && this.#paths.env[variable];
    return realOrSame(given?.startsWith("/") ? given : join(this.#paths.home, folder));
  }
}
