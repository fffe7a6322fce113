import {
  appendFileSync,
  chmodSync,
  lstatSync,
  mkdirSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { project } from "../support/project.ts";
import { journalIn, settle, snapshot } from "./support.ts";

const RUNS = { seed: Number(process.env.SEED ?? 4), numRuns: Number(process.env.RUNS ?? 30) };

const path = fc.array(fc.constantFrom("a", "b", "c d"), { minLength: 1, maxLength: 3 }).map((names) => names.join("/"));
const operation = fc.record({
  kind: fc.constantFrom("write", "write", "append", "remove", "folder", "link", "chmod", "move"),
  path,
  other: path,
  text: fc.constantFrom("", "x\n", "y\n", "x\r\ny", "\0\xff"),
  mode: fc.constantFrom(0o700, 0o755, 0o750),
});
const operations = fc.array(operation, { maxLength: 6 });

/** Replaces whatever is in the way, so that files, folders and links often trade places. */
function perform(root: string, { kind, path, other, text, mode }) {
  const stat = (name: string) => lstatSync(join(root, name), { throwIfNoEntry: false });
  const clear = (name: string) => rmSync(join(root, name), { recursive: true, force: true });
  const makeParents = (name: string) => {
    if (dirname(name) === ".") return;
    makeParents(dirname(name));
    if (stat(dirname(name))?.isDirectory()) return;
    clear(dirname(name));
    mkdirSync(join(root, dirname(name)));
  };
  makeParents(path);
  const at = join(root, path);
  if (kind === "append" && stat(path)?.isFile()) return appendFileSync(at, text, "latin1");
  if (kind === "chmod") return stat(path) && !stat(path).isSymbolicLink() && chmodSync(at, mode);
  if (kind === "move") {
    if (!stat(path) || `${other}/`.startsWith(`${path}/`) || path.startsWith(`${other}/`)) return;
    makeParents(other);
    clear(other);
    return renameSync(at, join(root, other));
  }
  clear(path);
  if (kind === "folder") mkdirSync(at);
  else if (kind === "link") symlinkSync(other, at);
  else if (kind !== "remove") writeFileSync(at, text, "latin1");
}

async function inWorkspace(p, start, check) {
  const dir = join(p.dir, String(p.count++));
  mkdirSync(dir);
  for (const step of start) perform(dir, step);
  const j = await journalIn(p, { dir });
  await check(j, dir).finally(j.close);
}

test("undo gives the tree that the user's edits alone would have made, and redo the tree as it was", async () => {
  const p = { ...project(), count: 0 };
  const calls = fc.array(fc.tuple(operations, operations), { minLength: 1, maxLength: 3 });
  const property = fc.asyncProperty(operations, fc.array(calls, { minLength: 1, maxLength: 3 }), (start, turns) =>
    inWorkspace(p, start, async (j, dir) => {
      // The two share one file, each with lines of their own, and the user has a folder of their own too.
      const shared = Array.from({ length: 18 }, (_, index) => `line ${index}\n`);
      const usersOnly = [...shared];
      const save = () => writeFileSync(join(dir, "shared"), shared.join(""));
      const usersFolder = () => snapshot(join(dir, "user"));
      mkdirSync(join(dir, "user"));
      save();
      const original = snapshot(dir, /^(user|shared)$/);
      let line = 0;
      for (const turn of turns) {
        j.begin();
        for (const [agents, users] of turn) {
          await j.run(() => {
            for (const step of agents) perform(dir, step);
            shared[line] = `agent ${line++}\n`;
            save();
          });
          for (const step of users) perform(join(dir, "user"), step);
          usersOnly[line] = `user ${line}\n`;
          shared[line] = usersOnly[line++];
          save();
        }
      }
      const [final, users] = [snapshot(dir), usersFolder()];
      for (const _ of turns) expect(await j.undo({})).toMatchObject({ conflicts: [], notCovered: [] });
      expect([snapshot(dir, /^(user|shared)$/), usersFolder()]).toEqual([original, users]);
      expect(snapshot(dir).shared.endsWith(` ${usersOnly.join("")}`)).toBe(true);
      for (const _ of turns) expect((await j.redo({})).conflicts).toEqual([]);
      expect(snapshot(dir)).toEqual(final);
    }),
  );
  await fc.assert(property, RUNS);
});

test("whatever the user does to files at rest, the next command's undo returns to it", async () => {
  const p = { ...project(), count: 0 };
  const inPlace = fc.array(fc.nat(), { minLength: 1, maxLength: 2 });
  const start = fc.array(operation, { minLength: 4, maxLength: 10 });
  const property = fc.asyncProperty(start, operations, operations, inPlace, (start, agents, users, picks) =>
    inWorkspace(p, start, async (j, dir) => {
      j.begin();
      await settle(j);
      await j.run(() => agents.map((step) => perform(dir, step)));
      for (const step of users) perform(dir, step);
      await settle(j);
      const files = Object.entries(snapshot(dir)).filter(([, entry]) => entry.startsWith("file"));
      for (const pick of files.length > 0 ? picks : []) appendFileSync(join(dir, files[pick % files.length][0]), "!");
      const byUser = snapshot(dir);
      await j.turn(() => {
        rmSync(dir, { recursive: true });
        mkdirSync(dir);
        writeFileSync(join(dir, "new"), "");
      });
      await j.undo({});
      expect(snapshot(dir)).toEqual(byUser);
    }),
  );
  await fc.assert(property, RUNS);
});

test("where the user works on the same paths, nothing they wrote is lost and redo is exact", async () => {
  const p = { ...project(), count: 0 };
  const property = fc.asyncProperty(operations, operations, operations, (start, agents, users) =>
    inWorkspace(p, start, async (j, dir) => {
      const original = snapshot(dir);
      await j.turn(() => agents.map((step) => perform(dir, step)));
      const byAgent = snapshot(dir);
      for (const step of users) perform(dir, { ...step, text: "user's words\n" });
      const byUser = snapshot(dir);

      const preview = await j.undo({ dryRun: true });
      expect(snapshot(dir)).toEqual(byUser);
      const report = await j.undo({});
      expect(report).toEqual(preview);
      const undone = snapshot(dir);
      const listed = [...report.conflicts, ...report.notCovered].map((gap) => `${gap.path}/`);
      for (const name of Object.keys({ ...original, ...byAgent, ...byUser })) {
        if (byUser[name]?.includes("user's words")) expect(undone[name]).toContain("user's words");
        const isExplained = listed.some((other) => other.startsWith(`${name}/`));
        if (byUser[name] === byAgent[name] && !isExplained) expect(undone[name]).toBe(original[name]);
        if (original[name] === byAgent[name] && byUser[name]) expect(undone[name]).toBe(byUser[name]);
      }
      await j.redo({});
      expect(snapshot(dir)).toEqual(byUser);
    }),
  );
  await fc.assert(property, { ...RUNS, numRuns: RUNS.numRuns * 2 });
});
