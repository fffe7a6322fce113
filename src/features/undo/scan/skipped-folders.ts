import ignore, { type Ignore } from "ignore";
import { orNothing } from "../../../host/files.ts";
import { diskPath, namesIn, readRegular, statAt } from "../disk.ts";
import { ancestorsOf, childOf, isAdded, isCache, nameOf } from "../state.ts";
import type { SkipKind } from "./tree.ts";

/** An ignored or dependency folder is covered like any other while it is within both of these. */
const SMALL_ENTRIES = 500;
const SMALL_BYTES = 20 * 1024 * 1024;
const MAX_RULES_BYTES = 1024 * 1024;

const GENERATED = new Set([
  ...["node_modules", "bower_components", ".pnpm-store", ".next", ".nuxt", ".turbo", ".parcel-cache"],
  ...["site-packages", ".tox", ".gradle", ".terraform", ".dart_tool", ".cache", "Pods"],
]);
/** Python's environments and Cargo's `target` are known by these, whatever they are called. */
const GENERATED_MARKERS = ["pyvenv.cfg", "CACHEDIR.TAG"];
/** These may also hold source, so they are walked unless they are ignored. */
const BUILD_OUTPUT = new Set(["dist", "build", "target", "coverage"]);

export type Skip = { skipped: SkipKind; reason: string };

/** Any letter case, since the disk may not tell them apart. */
export function isGitName(name: string): boolean {
  return name.length === 4 && name.toLowerCase() === ".git";
}

/** A folder that an install or a build makes again. */
export function isRebuiltFolder(workspace: string, path: string): boolean {
  return BUILD_OUTPUT.has(nameOf(path)) || isAlwaysRebuilt(workspace, path);
}

function isAlwaysRebuilt(workspace: string, path: string): boolean {
  return GENERATED.has(nameOf(path)) || GENERATED_MARKERS.some((marker) => exists(workspace, childOf(path, marker)));
}

function exists(workspace: string, path: string): boolean {
  return orNothing(() => statAt(diskPath(workspace, path))) !== undefined;
}

/** Decides which folders a scan stays out of. It reads each ignore file once, so make one for each scan. */
export class FolderJudge {
  readonly #workspace: string;
  readonly #home: string;
  readonly #rules = new Map<string, Ignore | undefined>();

  constructor(workspace: string, realHome: string) {
    this.#workspace = workspace;
    this.#home = realHome;
  }

  judge(path: string): Skip | undefined {
    if (isCache(path)) return { skipped: "cache", reason: "it is a cache" };
    if (`${this.#workspace}/${path}` === this.#home) return { skipped: "other", reason: "it is your home folder" };
    if (!(isAlwaysRebuilt(this.#workspace, path) || this.#isIgnored(path)) || this.#isSmall(path)) return undefined;
    return isRebuiltFolder(this.#workspace, path)
      ? { skipped: "generated", reason: "it is a large dependency or build folder" }
      : { skipped: "other", reason: "it is a large ignored folder" };
  }

  /** As in git, the nearest file that has a say wins. */
  #isIgnored(path: string): boolean {
    for (const folder of [...ancestorsOf(path).reverse(), ...(isAdded(path) ? [] : [""])]) {
      const verdict = this.#rulesOf(folder)?.test(`${folder === "" ? path : path.slice(folder.length + 1)}/`);
      if (verdict?.ignored || verdict?.unignored) return verdict.ignored;
    }
    return false;
  }

  #rulesOf(folder: string): Ignore | undefined {
    if (!this.#rules.has(folder)) {
      const texts = [".git/info/exclude", ".gitignore"]
        .map((name) => childOf(folder, name))
        .filter((path) => exists(this.#workspace, path))
        .map((path) => orNothing(() => readRegular(diskPath(this.#workspace, path), MAX_RULES_BYTES)))
        .map((bytes) => new TextDecoder().decode(bytes));
      const options = { ignoreCase: false, allowRelativePaths: true };
      this.#rules.set(folder, texts.length > 0 ? ignore(options).add(texts.join("\n")) : undefined);
    }
    return this.#rules.get(folder);
  }

  #isSmall(path: string): boolean {
    const paths = [path];
    let bytes = 0;
    for (const next of paths) {
      const disk = diskPath(this.#workspace, next);
      const stats = orNothing(() => statAt(disk));
      if (stats?.isFile()) bytes += stats.size;
      const names = stats?.isDirectory() && !isGitName(nameOf(next)) ? (orNothing(() => namesIn(disk)) ?? []) : [];
      if (paths.length + names.length > SMALL_ENTRIES || bytes > SMALL_BYTES) return false;
      paths.push(...names.map((name) => childOf(next, name)));
    }
    return true;
  }
}
