import fs, { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { setTimeout as pause } from "node:timers/promises";
import { expect, onTestFinished, vi } from "vitest";
import { openJournal } from "../../src/features/undo/journal.ts";
import { TICK_MS } from "../../src/features/undo/scan/tree.ts";
import { orNothing } from "../../src/host/files.ts";
import { locate } from "../../src/host/paths.ts";
import { openSession } from "../../src/kernel/session/session.ts";
import type { Effect } from "../../src/kernel/tool.ts";
import type { project } from "../support/project.ts";

export type Project = ReturnType<typeof project>;
export const YOLO = ["--mode", "yolo"];

/** Every path under a folder with its kind, mode and bytes, read without any of the code under test. */
export function snapshot(dir: string, skip = /(^|\/)\.git$/) {
  const found: Record<string, string> = {};
  const walk = (folder: string) => {
    const at = (path: string) => Buffer.concat([Buffer.from(`${dir}/`), Buffer.from(path, "latin1")]);
    for (const name of readdirSync(at(folder), "latin1")) {
      const path = folder + name;
      if (skip.test(path)) continue;
      const stats = lstatSync(at(path));
      const mode = (stats.mode & 0o7777).toString(8);
      if (stats.isSymbolicLink()) found[path] = `link ${readlinkSync(at(path), "latin1")}`;
      else if (stats.isFile()) found[path] = `file ${mode} ${readFileSync(at(path), "latin1")}`;
      else found[path] = `${stats.isDirectory() ? "folder" : "special"} ${mode}`;
      if (stats.isDirectory()) walk(`${path}/`);
    }
  };
  walk("");
  return found;
}

/** A real session and journal in this process, for tables of cases. */
export async function journalIn(p: Project, { undo = {}, resume = undefined, dir = p.dir, added = [] } = {}) {
  const paths = locate(dir, p.env);
  paths.addedDirs.push(...added);
  const notices: string[] = [];
  const session = await openSession(paths, { resume }, { onEntry() {}, onNotice() {} });
  const emit = (event) => event.type === "notice" && notices.push(event.text);
  const journal = openJournal({ paths, settings: { undo }, session, emit });
  let closed: Promise<void> | undefined;
  const close = () => {
    closed ??= journal.close().then(() => session.close());
    return closed;
  };
  onTestFinished(close);
  const track = (effects: Effect[], work: () => unknown) =>
    journal.track("call", effects, async () => work(), new AbortController().signal);
  const run = (command: string | (() => unknown)) =>
    typeof command === "string"
      ? track([{ type: "exec", target: command, sandboxed: false }], () => p.sh(command))
      : track([{ type: "exec", target: "script", sandboxed: false }], command);
  const begin = () => session.append({ type: "turn_start", title: "test" });
  return {
    ...journal,
    ...{ journal, paths, session, notices, close, track, run, begin },
    async turn(...commands: (string | (() => unknown))[]) {
      begin();
      for (const command of commands) await run(command);
    },
  };
}

/** Undoes the first turn, redoes it and undoes it again. */
export async function expectReversible(j, dir: string, before: object, after: object) {
  for (const [direction, wanted] of [
    ["undo", before],
    ["redo", after],
    ["undo", before],
  ] as const) {
    expect(await j[direction]({})).toMatchObject({ turn: 1, conflicts: [], notCovered: [] });
    expect(snapshot(dir)).toEqual(wanted);
  }
}

/** Just-written files are read at every scan. After this they are old enough to be passed over. */
export async function settle(j) {
  await pause(TICK_MS + 5);
  await j.run(() => {});
}

export const pathsOf = (items: readonly { path: string }[]) => items.map(({ path }) => path);

export const many = (folder: string, count = 520) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`${folder}/p${index % 5}/f${index}`, `${index}`]));

/** All that a person would look at to see where a repository stands. */
export const GIT_STATE = `git status --porcelain --branch; git ls-files -s; git stash list --format='%H %gs'
  git for-each-ref refs/heads refs/tags; git rev-parse HEAD; git worktree list --porcelain; cat .git/config
  ls .git | grep -E '^(MERGE_HEAD|rebase-)' || true`;

/** Makes this process's file calls find a name in any letter case or Unicode form under `root`, as macOS does. */
export function ignoreCase(root: string) {
  const { readdirSync: list } = fs;
  const fold = (name: string) => name.normalize().toLowerCase();
  const real = (path: unknown) => {
    if (typeof path !== "string" || !path.startsWith(`${root}/`)) return path;
    return path
      .slice(root.length + 1)
      .split("/")
      .reduce((folder, name) => {
        const names = orNothing(() => list(folder)) ?? [];
        return `${folder}/${names.find((other) => fold(other) === fold(name)) ?? name}`;
      }, root);
  };
  const calls = "lstat stat readdir open mkdir rmdir unlink chmod readlink rename link copyFile".split(" ");
  const spies = calls.map((call) => {
    const original = fs[`${call}Sync`];
    return vi
      .spyOn(fs, `${call}Sync`)
      .mockImplementation((path, second, ...rest) =>
        original(real(path), call === "rename" ? real(second) : second, ...rest),
      );
  });
  syncBuiltinESMExports();
  onTestFinished(() => {
    for (const spy of spies) spy.mockRestore();
    syncBuiltinESMExports();
  });
}
