import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { isFolder, makePrivateFolder, realOrSame } from "../files.ts";
import type { Env, Paths } from "../paths.ts";

/** `folder` is under HOME unless `variable` moves it. Where no layer can cover it, `redirects` point elsewhere. */
type Cache = { name: string; folder: string; variable?: string; redirects?: readonly string[] };

const CACHES: readonly Cache[] = [
  {
    name: "xdg",
    folder: ".cache",
    variable: "XDG_CACHE_HOME",
    redirects: ["PIP_CACHE_DIR", "UV_CACHE_DIR", "YARN_CACHE_FOLDER"],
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

export type Layers = ReadonlyMap<string, readonly string[]>;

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

  /** Layers whose changes last for one command. They show what was downloaded earlier. */
  passing(): Layers {
    return this.#layers((path, kept) => [...(isFolder(kept) ? ["--overlay-src", kept] : []), "--tmp-overlay", path]);
  }

  /** Layers whose changes are kept for this workspace. To unmount one flushes the disk, so they are only for downloads. */
  lasting(scratch: string): Layers {
    return this.#layers((path, kept) => {
      const work = join(scratch, randomUUID());
      [kept, work].forEach(makePrivateFolder);
      return ["--overlay", kept, work, path];
    });
  }

  /** The variables that send package managers away from the caches that `layers` leave read-only. */
  redirects(layers: Layers): Env {
    const variables = CACHES.flatMap((cache) => {
      const path = this.#pathOf(cache);
      if (layers.has(path)) return [];
      return [...(cache.redirects ?? []), ...(cache.variable && !isFolder(path) ? [cache.variable] : [])];
    });
    // Go's build cache is worth keeping from one command to the next.
    return Object.fromEntries([...variables, "GOCACHE"].map((name) => [name, join(this.spare, name.toLowerCase())]));
  }

  #layers(options: (path: string, kept: string) => string[]): Layers {
    const present = CACHES.filter((cache) => isFolder(this.#pathOf(cache)));
    return new Map(
      present.map((cache) => {
        const path = this.#pathOf(cache);
        return [path, ["--overlay-src", path, ...options(path, join(this.#store, cache.name))]];
      }),
    );
  }

  #pathOf({ folder, variable }: Cache): string {
    const given = variable && this.#paths.env[variable];
    return realOrSame(given?.startsWith("/") ? given : join(this.#paths.home, folder));
  }
}
