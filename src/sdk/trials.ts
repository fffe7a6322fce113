import { join } from "node:path";
import { locate } from "../host/paths.ts";

export { placesOfAnswers } from "../apps/eval/answers.ts";
export { runTrial, type TrialResult } from "../apps/eval/trial.ts";
export { makePrivateFolder, readTypedFile, writeAtomic } from "../host/files.ts";

/** Where results go when the user names no folder. */
export function defaultResultsRoot(): string {
  return join(locate().dataDir, "evals");
}
