import { isUtf8 } from "node:buffer";
import { unifiedHunks } from "../../host/diff.ts";
import type { Paths } from "../../host/paths.ts";
import type { ExplainedDiff, FileChange, FileState, Uncovered } from "../../kernel/change.ts";
import { touchesFile } from "./change-index.ts";
import { TimeSlicer, toDisk } from "./disk.ts";
import { PRUNED } from "./restore/restore-path.ts";
import { ancestorsOf, isCache, isInCache } from "./state.ts";
import { Store } from "./store/store.ts";

/** Characters of patches for one call or undo. Files past that are only named. */
const PATCH_BUDGET = 100_000;

/** `text` is undefined when the bytes are not UTF-8 text. */
type Side = { mode: string; text: string | undefined; identity: string };

/** Describes changes for a person. Once `budget` characters of patches are made, the rest have none. */
export async function describe(
  changes: readonly FileChange[],
  store: Store,
  { slicer, budget }: { slicer: TimeSlicer; budget: number },
): Promise<{ files: ExplainedDiff[]; pruned: Uncovered[] }> {
  const shown = changes.filter((change) => !isInCache(change.path) && (!isCache(change.path) || touchesFile(change)));
  const implied = new Set(shown.flatMap(({ path }) => ancestorsOf(path)));
  const files: ExplainedDiff[] = [];
  const pruned: Uncovered[] = [];
  let spent = 0;
  for (const step of shown) {
    const { path, before, after } = step;
    const change = before === null ? "created" : after === null ? "deleted" : "modified";
    if (!touchesFile(step)) {
      if (change === "modified" || !implied.has(path)) files.push({ path: `${path}/`, change, patch: "" });
      continue;
    }
    const lost = [before, after].some((state) => state?.kind === "file" && !store.slots.has(state.hash));
    if (lost) pruned.push({ path, reason: PRUNED });
    const patch = spent > budget ? "" : patchOf(path, sideOf(before, store), sideOf(after, store));
    const skipped = lost || budget < 0 ? PRUNED : spent > budget && "the diffs above are already too long";
    const omitted = /^@@/m.test(patch) ? undefined : skipped || whyNoLines(step, patch);
    spent += patch.length;
    files.push({ path, change, patch, omitted });
    if (slicer.due) await slicer.rest();
  }
  return { files, pruned };
}

/** The undo store is read without being held. If it is missing, or pruned meanwhile, files are only named. */
export async function patches({
  projectDir,
}: Paths): Promise<(changes: readonly FileChange[]) => Promise<ExplainedDiff[]>> {
  const [store, slicer] = [new Store(projectDir), new TimeSlicer()];
  await store.refresh(slicer).catch(() => {});
  return async (changes) => {
    const within = (budget: number): ReturnType<typeof describe> => describe(changes, store, { slicer, budget });
    return (await within(PATCH_BUDGET).catch(() => within(-1))).files;
  };
}

function whyNoLines({ before, after }: FileChange, patch: string): string {
  const unsaved = [before, after].find((state) => state?.kind === "unsaved");
  if (unsaved) return `there is no copy, since ${unsaved.reason}`;
  if (before?.kind === "file" && after?.kind === "file" && before.hash === after.hash)
    return "only its permissions changed";
  return patch ? "it is empty" : "it is binary, or not UTF-8";
}

function sideOf(state: FileState, store: Store): Side | undefined {
  if (state?.kind === "link") return { mode: "120000", text: state.target, identity: state.target };
  if (state?.kind === "unsaved") return { mode: "", text: undefined, identity: state.stamp };
  if (state?.kind !== "file") return undefined;
  const bytes = store.read(state.hash);
  const text = bytes && isUtf8(bytes) && !bytes.includes(0) ? bytes.toString() : undefined;
  return { mode: state.mode & 0o100 ? "100755" : "100644", text, identity: state.hash };
}

function patchOf(path: string, from: Side | undefined, to: Side | undefined): string {
  const sameBytes = from?.identity === to?.identity;
  if (!sameBytes && [from, to].some((side) => side && side.text === undefined)) return "";
  if (from && to && (from.mode === "120000") !== (to.mode === "120000")) {
    return patchOf(path, from, undefined) + patchOf(path, undefined, to);
  }
  if (sameBytes && from?.mode === to?.mode) return "";
  const [a, b] = [quoted(`a/${path}`), quoted(`b/${path}`)];
  const lines = [`diff --git ${a} ${b}`];
  if (!from) lines.push(`new file mode ${to?.mode}`);
  else if (!to) lines.push(`deleted file mode ${from.mode}`);
  else if (from.mode !== to.mode) lines.push(`old mode ${from.mode}`, `new mode ${to.mode}`);
  const hunks = sameBytes ? "" : unifiedHunks(from?.text ?? "", to?.text ?? "").hunks;
  const tab = path.includes(" ") ? "\t" : ""; // tells `patch` where the name ends
  if (hunks !== "") lines.push(`--- ${from ? a + tab : "/dev/null"}`, `+++ ${to ? b + tab : "/dev/null"}`);
  return `${lines.join("\n")}\n${hunks}`;
}

/** As git writes a name that holds more than printable characters. */
function quoted(name: string): string {
  const octal = (character: string): string =>
    Array.from(Buffer.from(toDisk(character)), (byte) => `\\${byte.toString(8).padStart(3, "0")}`).join("");
  const escaped = name.replace(/["\\\p{C}]/gu, octal);
  return escaped === name ? name : `"${escaped}"`;
}
