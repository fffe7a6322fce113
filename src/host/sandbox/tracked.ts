import { createHash } from "node:crypto";
import { readFileSync, readlinkSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { namesIn, orNothing, statsOf } from "../files.ts";
import { checkoutOf } from "../git-layout.ts";
import { queryGit } from "../git-query.ts";
import type { Paths } from "../paths.ts";

// Hooks and settings that git tracks. A checkout may change them, and nothing else that a command does.

const MAX_FILES = 500;
const MAX_BYTES = 4 << 20;

export type FileState = { bytes: Buffer; mode: number } | { link: string };

/** What is at a path or under it. Undefined if that is too much to keep, or is more than files, folders and links. */
export function snapshot(root: string): Map<string, FileState> | undefined {
  const states = new Map<string, FileState>();
  const queue = [root];
  let size = 0;
  for (const path of queue) {
    const stats = statsOf(path);
    if (!stats) continue;
    size += stats.size;
    if (queue.length > MAX_FILES || size > MAX_BYTES || (stats.mode & 0o400) === 0) return undefined;
    const bytes = stats.isFile() && orNothing(() => readFileSync(path));
    if (bytes) states.set(path, { bytes, mode: stats.mode & 0o777 });
    else if (stats.isSymbolicLink()) states.set(path, { link: readlinkSync(path) });
    else if (stats.isDirectory()) queue.push(...namesIn(path).map((name) => join(path, name)));
    else return undefined;
  }
  return states;
}

export function isSame(one: FileState | undefined, other: FileState | undefined): boolean {
  if (!one || !other) return one === other;
  if ("link" in one) return "link" in other && one.link === other.link;
  return "bytes" in other && one.mode === other.mode && one.bytes.equals(other.bytes);
}

/** The versions of protected files that did not come from this session's commands. */
export class KnownVersions {
  readonly #paths: Paths;
  readonly #seen = new Set<string>();
  #tips: string[] = [];

  constructor(paths: Paths) {
    this.#paths = paths;
  }

  /** Notes where the branches are, before any command has run. */
  async open(): Promise<void> {
    const folder = checkoutOf(this.#paths.workspace);
    const listed =
      folder && (await queryGit(this.#paths, { folder, args: ["rev-parse", "--all", "--revs-only", "HEAD"] }));
    if (Buffer.isBuffer(listed)) this.#tips = [...new Set(String(listed).match(/\w+/g))];
  }

  /** Whatever is in the work tree before a command is the user's. */
  see(states: ReadonlyMap<string, FileState>): void {
    for (const [path, state] of states) if ("bytes" in state) this.#seen.add(path + blobId(state.bytes));
  }

  /** Whether this is a change that git makes: to a known version, or the removal of one that HEAD no longer has. */
  async isCheckout(path: string, before: FileState | undefined, after: FileState | undefined): Promise<boolean> {
    const [state, folder] = [after ?? before, checkoutOf(dirname(path))];
    if (!state || "link" in state || !folder) return false;
    if (after && this.#seen.has(path + blobId(state.bytes))) return true;
    const name = relative(folder, path);
    const prints = async (...args: string[]): Promise<boolean> => {
      const output = await queryGit(this.#paths, { folder, args: ["--literal-pathspecs", ...args, "--", name] });
      return Buffer.isBuffer(output) && output.length > 0;
    };
    if (!after && (await prints("ls-tree", "HEAD"))) return false;
    const object = `--find-object=${blobId(state.bytes, this.#tips[0]?.length === 64 ? "sha256" : "sha1")}`;
    const search = ["log", "-1", "-m", "-s", "--format=%H", "--no-show-signature", "--ignore-missing", object];
    return prints(...search, ...(after ? [] : ["--reflog"]), "--remotes", ...this.#tips);
  }
}

function blobId(bytes: Buffer, algorithm = "sha256"): string {
  return createHash(algorithm).update(`blob ${bytes.length}\0`).update(bytes).digest("hex");
}
