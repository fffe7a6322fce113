import { isUtf8 } from "node:buffer";
import { dirname, join, resolve } from "node:path";
import { hashOf } from "../../features/undo/store/store.ts";
import { isDependency } from "../../host/generated.ts";
import { isInside } from "../../host/paths.ts";
import type { WorkspaceCopy } from "../../host/workspace-copy.ts";
import type { FileChange, FileDiff, FileState } from "../../kernel/change.ts";
import { type FeatureHost, serviceOf } from "../../kernel/feature.ts";

/** What a file without lines is counted in. */
const BYTES_IN_A_LINE = 100;

/** What an attempt did to files, taken out of its copy. */
export interface Harvest {
  /** The model's own, without what the check wrote. */
  changes: readonly FileChange[];
  /** Both sides of each change, if it may be applied. */
  images: ReadonlyMap<string, Uint8Array>;
  diffs: readonly FileDiff[];
  /** Added and removed. */
  lines: number;
  /** Whether its pass may rest on more than these changes, such as packages that it installed. */
  partial: boolean;
}

export async function harvestOf(host: FeatureHost, copy: WorkspaceCopy, mayApply: boolean): Promise<Harvest> {
  const journal = serviceOf(host, "journal");
  const work = await serviceOf(host, "checker").work();
  const made = work.changes.filter(({ path, after }) => !isDependency(path) && after?.kind !== "unsaved");
  const byPath = new Map(made.map((change) => [change.path, change]));
  const diffs = made.length > 0 ? (await journal.diff({})).files.filter(({ path }) => byPath.has(path)) : [];
  const read = async (state: FileState | undefined): Promise<Uint8Array | undefined> =>
    state?.kind === "file" ? journal.readImage(state.hash) : undefined;

  let lines = 0;
  for (const { path, patch } of diffs) {
    const bytes = patch ? 0 : ((await read(byPath.get(path)?.after))?.length ?? 0);
    lines += patch.slice(patch.indexOf("\n@@")).match(/^[+-]/gm)?.length ?? (Math.ceil(bytes / BYTES_IN_A_LINE) || 1);
  }

  const images = new Map<string, Uint8Array>();
  async function carried(change: FileChange): Promise<FileChange> {
    const [old, fresh] = [await read(change.before), await read(change.after)];
    if (old) images.set(hashOf(old), old);
    if (!fresh || change.after?.kind !== "file") return change;
    const bytes = withoutCopyPaths(fresh, copy);
    const hash = hashOf(bytes);
    images.set(hash, bytes);
    return hash === change.after.hash ? change : { ...change, after: { ...change.after, hash } };
  }
  const changes: FileChange[] = [];
  for (const change of made) changes.push(mayApply ? await carried(change) : change);

  // Other caches are a tool's own business, but projects keep data in this one.
  const filledCache = work.records
    .flatMap(({ changes, gaps }) => [...changes, ...gaps])
    .some(({ path }) => path.split("/").includes(".cache"));
  const partial =
    work.gaps.length > 0 ||
    filledCache ||
    made.length < work.changes.length ||
    changes.some((change, index) => change !== made[index] || linksOut(change, copy));
  return { changes, images, diffs, lines, partial };
}

/** The copy is about to go, so a file that names it must name the workspace. */
function withoutCopyPaths(bytes: Uint8Array, copy: WorkspaceCopy): Uint8Array {
  return isUtf8(bytes) && !bytes.includes(0) ? Buffer.from(copy.toOriginal(Buffer.from(bytes).toString())) : bytes;
}

function linksOut({ path, after }: FileChange, { workspace }: WorkspaceCopy): boolean {
  return after?.kind === "link" && !isInside(workspace, resolve(dirname(join(workspace, path)), after.target));
}
