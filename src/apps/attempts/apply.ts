import { dirname, join } from "node:path";
import { touchesFile } from "../../features/undo/change-index.ts";
import { linkTarget, readRegular } from "../../features/undo/disk.ts";
import { hashOf } from "../../features/undo/store/store.ts";
import { realOrSame, statsOf } from "../../host/files.ts";
import { mergeBytes } from "../../host/merge.ts";
import { placeStates } from "../../host/place-states.ts";
import type { FileChange, FileState } from "../../kernel/change.ts";
import type { FeatureHost } from "../../kernel/feature.ts";
import type { Call } from "../../kernel/message.ts";
import type { Effect } from "../../kernel/tool.ts";
import type { Attempt } from "./attempt.ts";

const LARGEST_FILE = 2 ** 28;
const FILES_NAMED = 5;

/** Makes all of an attempt's changes in the real workspace, or makes none and says why. */
export async function applyAttempt(
  host: FeatureHost,
  attempt: Attempt,
  signal: AbortSignal,
): Promise<string | undefined> {
  const { paths } = host;
  const files = attempt.changes.filter(touchesFile).map(({ path }) => path);
  if (attempt.changes.length === 0) return undefined;

  const call: Call = { type: "call", id: `attempt_${attempt.number}`, name: "attempts", input: "{}" };
  const names = [...files.slice(0, FILES_NAMED), ...(files.length > FILES_NAMED ? ["…"] : [])].join(", ");
  const title = `Apply attempt ${attempt.number} to ${names}`;
  const effects = files.map((path): Effect => ({ type: "write", target: join(paths.workspace, path) }));
  const patch = attempt.diffs.map((diff) => diff.patch).join("");
  const preview = { type: "diff", path: names, patch } as const;
  const refused = await host.main.authorize(call, { title, effects, preview }, signal);
  if (refused) return refused.reason;

  async function write(): Promise<string | undefined> {
    const images = new Map(attempt.images);
    const steps: FileChange[] = [];
    for (const change of attempt.changes) {
      const step = fitted(paths.workspace, change, attempt, images);
      if (typeof step === "string") return `${change.path} has ${step}.`;
      steps.push(step);
    }
    await placeStates(paths.workspace, steps, async (hash) => images.get(hash), attempt.copy.toOriginal);
    return undefined;
  }
  // As a command too, so that the journal also looks at folders and links.
  return host.perform(call.id, [...effects, { type: "exec", target: "", sandboxed: false }], write, signal);
}

/** The change, merged with whatever the user has done to that path meanwhile, or what stands in its way. */
function fitted(
  workspace: string,
  change: FileChange,
  { copy }: Attempt,
  images: Map<string, Uint8Array>,
): FileChange | string {
  const { before, after } = change;
  const at = join(workspace, change.path);
  const direct = realOrSame(dirname(at)) === dirname(at);
  const stats = direct ? statsOf(at) : undefined;
  const current = stats?.isFile() ? readRegular(at, LARGEST_FILE) : undefined;
  const is = (state: FileState): boolean => {
    if (state === null) return !stats;
    if (state.kind === "link") return !!stats?.isSymbolicLink() && copy.toCopy(linkTarget(at)) === state.target;
    return state.kind === "file" ? !!current && hashOf(current) === state.hash : !!stats?.isDirectory();
  };
  if (!direct && before !== null) return "moved since";
  if (before?.kind !== "file" || after?.kind !== "file" || !stats || !current) {
    return is(before) || is(after) ? change : "changed since";
  }
  const mode = before.mode === after.mode ? stats.mode & 0o7777 : after.mode;
  if (is(before) || is(after)) return { ...change, after: { ...after, mode } };
  const [base, wanted] = [images.get(before.hash), images.get(after.hash)];
  const merged = base && wanted ? mergeBytes(current, Buffer.from(base), Buffer.from(wanted)) : "changed since";
  if (typeof merged === "string") return merged;
  images.set(hashOf(merged), merged);
  return { ...change, after: { kind: "file", hash: hashOf(merged), mode } };
}
