// What still awaits proof. It is read from the log, so it outlasts turns, limits, kills and resumes.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { orNothing, statsOf } from "../../host/files.ts";
import { queryGit } from "../../host/git-query.ts";
import { sha256 } from "../../host/hash.ts";
import type { FileChange } from "../../kernel/change.ts";
import type { Entry } from "../../kernel/event.ts";
import type { CheckContext } from "./index.ts";
import { changesIn, thisTurn } from "./turn-work.ts";

interface Unproven {
  /** The model's net changes since the check last passed. */
  changes: FileChange[];
  /** The tests that were named then, and that nobody has changed or committed since. */
  named: string[];
}

export async function unprovenWork({ session, paths }: CheckContext): Promise<Unproven> {
  const records = session.records();
  const passes = records
    .filter((entry) => entry.type === "turn_end")
    .filter(({ result }) => result.verification?.passed);
  const [pass, clean] = [passes.at(-1), passes.findLast(({ result }) => !result.verification?.weakenedTests.length)];
  const since = (entry: Entry | undefined): Map<string, FileChange> =>
    changesIn(records.slice(entry ? records.indexOf(entry) : 0));
  const fresh = changesIn(thisTurn(session));
  const stands = (change: FileChange): boolean => fresh.has(change.path) || isOnDisk(paths.workspace, change);
  const changes = new Map([...since(pass)].filter(([, change]) => stands(change)));

  const named: string[] = [];
  if (pass && pass !== clean) {
    // To commit a change that one was shown is to accept it. Git counts whole seconds.
    const after = `--since=${new Date(Date.parse(pass.at) + 1000).toISOString()}`;
    const args = ["log", after, "--no-show-signature", "--format=", "--name-only", "--relative", "-z"];
    const output = await queryGit(paths, { folder: paths.workspace, args });
    const committed = Buffer.isBuffer(output) ? String(output).split("\0") : [];
    const sinceClean = since(clean);
    for (const path of pass.result.verification?.weakenedTests ?? []) {
      if (committed.includes(path)) continue;
      const change = sinceClean.get(path);
      // One that was changed again is judged against its first text.
      if (!change) changes.delete(path);
      else if (changes.has(path)) changes.set(path, change);
      else if (stands(change)) named.push(path);
    }
  }
  return { changes: [...changes.values()].sort((a, b) => (a.path < b.path ? -1 : 1)), named };
}

function isOnDisk(workspace: string, { path, after }: FileChange): boolean {
  const stats = statsOf(join(workspace, path));
  if (after?.kind !== "file" || !stats?.isFile()) return after?.kind !== "file" && (after === null) === !stats;
  const bytes = orNothing(() => readFileSync(join(workspace, path))) ?? "";
  return sha256(bytes) === after.hash;
}
