import { randomBytes } from "node:crypto";
import { appendFileSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { makePrivateFolder, PRIVATE_FILE } from "../../host/files.ts";
import { orNothing } from "../../host/look.ts";
import type { Pace } from "./disk.ts";
import { type Row, rowOf, Tree } from "./tree.ts";

// A saved tree is never changed. It is the next session's stat cache, and what a crashed call is compared with.
// Each line is a JSON array of rows, so that it can be read and written in slices.

const ROWS_A_LINE = 1000;
const TREES_KEPT = 3;
const ENDING = ".jsonl";

export function newestTree(folder: string): string | undefined {
  const names = orNothing(() => readdirSync(folder)) ?? [];
  return names.sort().findLast((name) => name.endsWith(ENDING));
}

/** `later` holds what was read after the tree was saved. Throws if the file is missing or damaged. */
export async function loadTree(workspace: string, file: string, later: readonly Row[], pace: Pace): Promise<Tree> {
  const rows = new Map<string, Row>();
  const bytes = readFileSync(file);
  let start = 0;
  for (let end = bytes.indexOf("\n"); end >= 0; start = end + 1, end = bytes.indexOf("\n", start)) {
    for (const row of JSON.parse(bytes.toString("utf8", start, end)) as Row[]) rows.set(row[0], row);
    if (pace.due) await pace.rest();
  }
  // With rows missing, a folder's stat would vouch for too short a list of names.
  if (bytes.toString("utf8", start) !== `${rows.size}`) throw new Error("The saved list of files is incomplete.");
  for (const row of later) rows.set(row[0], row);
  const tree = new Tree(workspace);
  await tree.fill(rows.values(), pace);
  return tree;
}

/** Resolves to the new file's name. */
export async function saveTree(folder: string, tree: Tree, pace: Pace): Promise<string> {
  makePrivateFolder(folder);
  const stem = `${Date.now().toString(36)}-${randomBytes(4).toString("hex")}`;
  const draft = join(folder, `${stem}.draft`);
  const nodes = tree.nodes();
  try {
    for (let start = 0; start < nodes.length; start += ROWS_A_LINE) {
      const line = JSON.stringify(nodes.slice(start, start + ROWS_A_LINE).map(rowOf));
      appendFileSync(draft, `${line}\n`, { mode: PRIVATE_FILE });
      if (pace.due) await pace.rest();
    }
    appendFileSync(draft, `${nodes.length}`, { mode: PRIVATE_FILE });
    renameSync(draft, join(folder, stem + ENDING));
  } finally {
    rmSync(draft, { force: true });
  }
  tree.unsavedNodes.clear();
  for (const name of readdirSync(folder).sort().slice(0, -TREES_KEPT)) {
    if (name !== stem + ENDING) rmSync(join(folder, name), { force: true });
  }
  return stem + ENDING;
}
