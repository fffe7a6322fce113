import { basename, dirname } from "node:path";
import { isInside } from "../../host/paths.ts";
import { filesUnder } from "../../host/walk.ts";
import { likenessTo } from "./likeness.ts";
import type { FileNeeds, Target } from "./target.ts";

const SUGGESTIONS = 3;
const LEAST_LIKENESS = 0.55;
const PATIENCE_MS = 2000;

/** The error for a path that does not exist, with the workspace's nearest names. */
export async function missing({ paths }: FileNeeds, target: Target): Promise<Error> {
  const problem = `${target.shown} does not exist.`;
  if (!isInside(paths.workspace, target.real)) return new Error(problem);
  const files = await filesUnder(paths, paths.workspace, AbortSignal.timeout(PATIENCE_MS)).then(
    (found) => found.files,
    () => [],
  );
  const known = new Set(files.flatMap((file) => [dirname(file), file]));
  const [byName, byPath] = [likenessTo(basename(target.shown)), likenessTo(target.shown)];
  const near = [...known]
    .filter((path) => byName(basename(path)) >= LEAST_LIKENESS)
    .map((path) => ({ path, score: byName(basename(path)) + byPath(path) }))
    .sort((a, b) => b.score - a.score)
    .slice(0, SUGGESTIONS)
    .map(({ path }) => path);
  return new Error(near.length > 0 ? `${problem} Did you mean ${near.join(" or ")}?` : problem);
}
