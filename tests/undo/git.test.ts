import { randomBytes } from "node:crypto";
import fs, { cpSync, existsSync, mkdtempSync, rmSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { locate } from "../../src/host/paths.ts";
import { bash, startModel } from "../support/model-server.ts";
import { lacksProgram } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { GIT_STATE, journalIn, many, pathsOf, settle, snapshot, YOLO } from "./support.ts";

const noGit = lacksProgram("git");
const COMMIT = "echo agent >> a; git commit -qam agent";

/** On `main`, with `other` beside it, a stash, a staged change and a remote that has the first commit. */
function repository(files = {}) {
  const p = project({ a: "a\n", b: "b\n", "d/c": "c\n", ".gitignore": ".worktrees\n", ...files });
  p.sh(`git init -qb main; git add .; git commit -qm one
    git init -q --bare ../remote; git remote add origin ../remote; git push -qu origin main
    git switch -qc other; echo other > b; mkdir only; echo > only/there; git add .; git commit -qm other
    git switch -q main; echo two > two; git add two; git commit -qm two; echo stashed >> d/c; git stash -q`);
  return { ...p, state: () => [p.sh(GIT_STATE), snapshot(p.dir)] };
}

describe.skipIf(noGit)("git goes back, and redo repeats it", () => {
  test.each([
    ["a commit", COMMIT],
    ["an amended commit", "git commit -q --amend -m reworded"],
    ["a switch", "git switch -q other"],
    ["a new branch and a tag", `git switch -qc fix/x; ${COMMIT}; git tag -am v1 v1`],
    ["a deleted and a renamed branch", "git branch -qD other; git branch -m main other/main"],
    ["a rename", "git mv a z"],
    ["a stash", "echo x >> a; echo > new; git stash -qu"],
    ["a popped stash", "git stash pop -q"],
    ["a merge", "git merge -q --no-edit other"],
    ["a merge that stopped at a conflict", "echo mine > b; git commit -qam b; git merge other || true"],
    ["a rebase", "git switch -q other; git rebase -q main"],
    ["a rebase that stopped at a conflict", "echo mine > b; git commit -qam b; git rebase other || true"],
    ["a reset", "git reset -q --hard HEAD~"],
    ["a worktree", "git worktree add -q .worktrees/x"],
    [
      "a pruned history",
      "git branch -qD other; git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now",
    ],
  ])("%s", async (_name, command) => {
    const p = repository();
    const before = p.state();
    const j = await journalIn(p);
    await j.turn(command);
    const after = p.state();
    const preview = await j.undo({ dryRun: true });
    expect(p.state()).toEqual(after);
    expect(preview).toMatchObject({ turn: 1, conflicts: [], notCovered: [], git: expect.any(Array) });
    expect(await j.undo({})).toEqual(preview);
    expect([p.state(), p.sh("git fsck --no-dangling 2>&1")]).toEqual([before, ""]);
    expect((await j.redo({})).conflicts).toEqual([]);
    expect(p.state()).toEqual(after);
    await j.undo({});
    expect(p.state()).toEqual(before);
  });
});

describe.skipIf(noGit)("a repository that has long been the same is read again", () => {
  test.each([
    "git update-ref refs/heads/deep/er/x HEAD~",
    "git tag new",
    "git add untracked",
    "git stash drop -q",
    "git symbolic-ref HEAD refs/heads/other",
    "git worktree add -q --detach .worktrees/x",
    "git worktree add -q --detach --no-checkout .worktrees/x",
    "echo '# more' >> .git/config",
    "echo more >> .git/hooks/mine",
    "echo more >> .git/info/exclude",
    "echo ../../../remote/objects > .git/objects/info/alternates",
    "git rev-parse other > .git/MERGE_HEAD",
  ])("after %s", async (command) => {
    const p = repository();
    p.sh("git branch deep/er/x; echo > untracked; echo > .git/hooks/mine; mkdir .git/worktrees");
    const state = () => [p.state(), p.sh("cat .git/hooks/mine .git/info/*; ls .git/objects/info")];
    const before = state();
    const j = await journalIn(p);
    await settle(j);
    await settle(j);
    await j.turn(command);
    await j.undo({});
    expect(state()).toEqual(before);

    // Done by the user, it stays.
    await settle(j);
    await settle(j);
    p.sh(command);
    const theirs = state();
    await j.turn("git tag agent");
    await j.undo({});
    expect(state()).toEqual(theirs);
  });
});

describe.skipIf(noGit)("history survives", () => {
  test.each(["rm -rf .git", "rm .git/HEAD", "rm -rf .git/objects", "find . -mindepth 1 -delete"])(
    "%s",
    async (command) => {
      const p = repository({ script: command });
      const before = p.state();
      const j = await journalIn(p);
      await j.turn("sh script");
      await j.undo({});
      expect([p.state(), p.sh("git fsck --no-dangling 2>&1"), j.lost(1)]).toEqual([before, "", []]);
    },
  );

  test("a script in the sandbox, whether it removes or overwrites", async () => {
    const p = repository({ gut: "rm -rf .git", spoil: "chmod -R u+w .git/objects; truncate -s 1 .git/objects/??/*" });
    const before = p.state();
    for (const script of ["gut", "spoil"]) {
      await p.turn([bash(`sh ${script}`)]);
      expect(() => p.sh("git fsck")).toThrow();
      await p.run(["undo", "--yes"]);
      expect([p.state(), p.sh("git fsck --no-dangling 2>&1")]).toEqual([before, ""]);
    }
  });

  test.each([
    ["committed", "echo mine >> a; git commit -qam mine; echo staged >> b; git add b"],
    [
      "fetched",
      "git clone -qb main ../remote ../peer; (cd ../peer; git commit -qm new --allow-empty; git push -q); git fetch -q",
    ],
  ])("with what the user %s in the moment between two commands", async (_name, work) => {
    const stopped = vi.spyOn(performance, "now").mockReturnValue(performance.now());
    onTestFinished(() => stopped.mockRestore());
    const p = repository({ gut: "rm -rf .git" });
    const j = await journalIn(p);
    await j.turn("true");
    p.sh(work);
    const before = p.state();
    await j.turn("sh gut");
    await j.undo({});
    expect([p.state(), p.sh("git fsck --no-dangling 2>&1")]).toEqual([before, ""]);
  });

  test("but with no room for its objects on another disk, its removal is a loss", async ({ skip }) => {
    skip(!existsSync("/dev/shm"));
    const p = repository({ big: randomBytes(100_000) });
    p.env.XDG_DATA_HOME = mkdtempSync("/dev/shm/zencode-test-");
    onTestFinished(() => rmSync(p.env.XDG_DATA_HOME, { recursive: true }));
    const j = await journalIn(p, { undo: { maxStoreMb: 0.5 } });
    await j.turn(() => p.sh("rm -rf .git"));
    expect(j.lost(1)).toEqual([".git"]);
  });

  test("a submodule's, when the .git that holds it is removed", async () => {
    const p = repository({ gut: "rm -rf .git" });
    p.sh(`git -c protocol.file.allow=always submodule add -q -b main "$PWD/../remote" sub 2>&1; git commit -qm sub
      git -C sub commit -qm local --allow-empty`);
    const state = () => [p.state(), p.sh("cd sub; git status -sb; git log --all --format=%H%d")];
    const before = state();
    const j = await journalIn(p);
    await j.turn("sh gut");
    expect([(await j.undo({})).notCovered, state()]).toEqual([[], before]);
  });

  test.each([
    [COMMIT, "main"],
    [`git sparse-checkout set d; ${COMMIT}`, "main"],
    ["rm -rf ../bare", "main"],
    ["rm -rf ../bare", "other"],
  ])("in a bare repository's worktree: %s, on %s", async (command, branch) => {
    const p = repository();
    p.sh(
      `git clone -q --bare . ../bare; git -C ../bare worktree add -q ../tree ${branch}; echo '${command}' > ../script`,
    );
    const state = () => p.sh("cd ../tree; git for-each-ref; git status -sb");
    const before = state();
    const j = await journalIn(p, { dir: p.path("../tree") });
    await j.turn(() => p.sh("cd ../tree; sh ../script"));
    expect([(await j.undo({})).notCovered, state()]).toEqual([[], before]);
  });

  test("what is pushed to a bare repository's own branch while a command runs on another", async () => {
    const p = repository();
    p.sh("git clone -q --bare . ../bare; git -C ../bare worktree add -q ../tree other");
    const j = await journalIn(p, { dir: p.path("../tree") });
    await j.turn(() => p.sh("echo agent > ../tree/a; git commit -qm mine --allow-empty; git push -q ../bare main"));
    await j.undo({});
    expect(p.sh("cat ../tree/a; git -C ../bare log -1 --format=%s main")).toBe("a\nmine\n");
  });

  test("the user's own gc between the turn and the undo", async () => {
    const p = repository();
    const before = p.state();
    const j = await journalIn(p);
    await j.turn("git branch -qD other");
    p.sh("git reflog expire --expire=now HEAD; git gc -q --prune=now");
    await j.undo({});
    expect([p.state(), p.sh("git fsck --no-dangling 2>&1")]).toEqual([before, ""]);
  });
});

describe.skipIf(noGit)("history survives with many loose objects", () => {
  const CHECK = "git fsck --no-dangling 2>&1; git log --all -p | cksum";
  const storeOf = (p) => `${locate(p.dir, p.env).projectDir}/undo-1`;
  const SPOIL = "chmod -R u+w .git/objects; truncate -s 1 .git/objects/??/*";

  /** Some objects are the same as a file, and others are not: old versions, a filtered file, a large one, the trees. */
  function crowded(script: string, format = "sha1") {
    const files = { ".gitattributes": "crlf text\n", crlf: "a\r\n", big: randomBytes(20_000), empty: "", script };
    const p = project({ ...many("d", 300), ...files });
    p.sh(`git init -qb main --object-format=${format}; git add . 2>&1; git commit -qm one
      for f in d/p0/*; do echo two >> $f; done; git commit -qam two; echo staged > s; git add s`);
    const backup = () => Object.keys(snapshot(`${storeOf(p)}/git`));
    return { ...p, backup, state: () => [p.sh(GIT_STATE), p.sh(CHECK), snapshot(p.dir)] };
  }

  test.each([
    ["rm -rf .git", "sha1"],
    ["find . -mindepth 1 -delete", "sha1"],
    ["find . -mindepth 1 -delete", "sha256"],
    [SPOIL, "sha1"],
    [`git rm -qf s; git prune; ${SPOIL}`, "sha1"],
    ["git rm -qf s; git prune", "sha1"],
    ["git reset -q --hard HEAD~; git reflog expire --expire=now --all; git gc -q --prune=now", "sha1"],
  ])("%s, with %s", async (script, format) => {
    const p = crowded(script, format);
    const before = p.state();
    const j = await journalIn(p);
    await j.run("true");
    expect(p.backup().length).toBeLessThan(10);
    await j.turn("sh script");
    await j.undo({});
    expect([p.state(), j.lost(1)]).toEqual([before, []]);
  });

  test("in a later session, after some were pruned, and with the copies of the files gone", async () => {
    const p = crowded("rm -rf .git");
    await p.turn([bash("touch new")]);
    p.sh("git rm -qf s; git prune; rm -r d/p1");
    await p.turn([bash("touch new")]);
    rmSync(`${storeOf(p)}/packs`, { recursive: true });
    const before = p.state();
    expect(p.backup().filter((name) => name.endsWith(".archive"))).toHaveLength(1);
    await p.turn([bash("sh script")]);
    await p.run(["undo", "--yes"]);
    expect(p.state()).toEqual(before);
  });

  test("when the user packs them between the turn and the undo", async () => {
    const p = crowded("git rm -qf s");
    const before = p.state();
    await p.turn([bash("sh script")]);
    p.sh("git gc -q --prune=now");
    await p.run(["undo", "--yes"]);
    expect(p.state()).toEqual(before);
  });

  test("when the store has room for only some", async () => {
    const p = crowded("rm -rf .git");
    const before = p.state();
    const j = await journalIn(p, { undo: { maxStoreMb: 0.15 } });
    await j.turn("sh script");
    await j.undo({});
    expect([p.state(), j.lost(1)]).toEqual([before, []]);
  });

  test("when they fit the store only as git has compressed them", async () => {
    const p = crowded(SPOIL);
    p.sh("for n in $(seq 300); do yes $n | head -c 15000 > long$n; done; git add long*; git commit -qm long");
    const before = p.state();
    const j = await journalIn(p, { undo: { maxStoreMb: 30 } });
    await j.turn("sh script");
    await j.undo({});
    expect(p.state()).toEqual(before);
  });

  test("and only what was pruned takes room in the trash", async () => {
    const p = crowded("git rm -qf s; git prune");
    const j = await journalIn(p);
    await j.turn("sh script");
    const trash = Object.values(snapshot(`${storeOf(p)}/trash`)).join();
    expect([trash.includes("staged"), trash.length < 300]).toEqual([true, true]);
  });

  test("when the disk is too full to split an archive", async () => {
    const p = crowded("rm -rf .git");
    const j = await journalIn(p);
    await settle(j);
    p.sh("git rm -qf s; git prune");
    const before = p.state();
    const { writeFileSync } = fs;
    const spy = vi.spyOn(fs, "writeFileSync").mockImplementation((path, ...rest) => {
      writeFileSync(path, ...rest);
      if (String(path).includes(".archive")) throw Object.assign(new Error("full"), { code: "ENOSPC" });
    });
    syncBuiltinESMExports();
    await j.run("true").finally(() => {
      spy.mockRestore();
      syncBuiltinESMExports();
    });
    await j.run("true");
    expect(p.backup().filter((name) => name.includes(".archive"))).toEqual([expect.stringMatching(/\.archive$/)]);
    await j.turn("sh script");
    await j.undo({});
    expect(p.state()).toEqual(before);
  });

  test("and a damaged copy never replaces a sound object", async () => {
    const p = crowded("true");
    const j = await journalIn(p);
    await j.turn("touch new");
    const name = p.backup().find((one) => one.endsWith(".archive"));
    const archive = `${storeOf(p)}/git/${name}`;
    fs.writeFileSync(archive, fs.readFileSync(archive, "latin1").replace("staged", "stoned"), "latin1");
    p.sh("touch .git/objects/??/*");
    await j.undo({});
    expect(p.sh("git show :s")).toBe("staged\n");
  });

  test("a stored archive still opens, up to where it was cut", async () => {
    const p = repository({ hello: "hello\n", script: "rm -rf .git" });
    const before = p.state();
    const backup = `${storeOf(p)}/git/LmdpdA`;
    cpSync(new URL("../fixtures/undo-archive", import.meta.url), backup, { recursive: true });
    const j = await journalIn(p);
    await j.run("true");
    expect(existsSync(`${backup}/ce/013625030ba8dba906f756967f9e9ca394464a`)).toBe(false);
    await j.turn("sh script");
    await j.undo({});
    expect([p.state(), p.sh("git fsck --no-dangling 2>&1")]).toEqual([before, ""]);
  });
});

describe.skipIf(noGit)("what is the user's stays", () => {
  test.each([
    ["a later commit", COMMIT, "git commit -q --allow-empty -m mine", "your commits are never dropped"],
    ["a commit that the agent pushed", `${COMMIT}; git push -q`, "", "has been pushed"],
    ["a commit that the user pushed", COMMIT, "git push -q", "has been pushed"],
    ["a commit of what the agent staged", "echo agent >> a; git add a", "git commit -qm mine", "HEAD has moved"],
  ])("%s: only the files go back", async (_name, command, users, reason) => {
    const p = repository();
    const j = await journalIn(p);
    await j.turn(command);
    p.sh(users);
    const log = p.sh("git log --all");
    const report = await j.undo({});
    expect(report).toMatchObject({ files: [{ path: "a" }], caution: expect.stringContaining("only the files") });
    expect(report.conflicts).toEqual([{ path: ".git", reason: expect.stringContaining(reason) }]);
    expect([p.sh("git log --all"), p.read("a"), (await j.undo({})).turn]).toEqual([log, "a\n", null]);
  });

  test("a commit between two of the agent's", async () => {
    const p = repository();
    const j = await journalIn(p);
    await j.turn(COMMIT);
    p.sh("git commit -q --allow-empty -m mine");
    await j.run(COMMIT);
    expect(pathsOf((await j.undo({})).conflicts)).toEqual([".git"]);
    expect(p.sh("git log --format=%s -3")).toBe("agent\nmine\nagent\n");
  });

  test("a commit after a switch keeps that branch's files, until it is gone again", async () => {
    const p = repository();
    const before = p.state();
    const j = await journalIn(p);
    await j.turn("git switch -q other");
    p.sh("git commit -q --allow-empty -m mine");
    expect(await j.undo({})).toMatchObject({ files: [], conflicts: [{ path: ".git" }] });
    expect([p.sh("git status --porcelain"), (await j.undo({})).turn]).toEqual(["", null]);
    p.sh("git reset -q HEAD~");
    await j.undo({});
    expect(p.state()).toEqual(before);
  });

  test("staging, a stash and a branch of their own", async () => {
    const p = repository();
    const j = await journalIn(p);
    await j.turn(`git stash drop -q; ${COMMIT}`);
    p.sh("echo later >> two; git stash -qm later; echo mine >> b; git add b; git branch mine other");
    expect((await j.undo({})).conflicts).toEqual([]);
    expect(
      p.sh("git status -s; git stash list --format=%gs | cut -c1-11; git branch --format='%(refname:short)'"),
    ).toBe("M  b\nOn main: la\nWIP on main\nmain\nmine\nother\n");
  });

  test("a commit in their other worktree while a command runs", async () => {
    const p = repository();
    p.sh("git worktree add -q ../theirs other");
    const j = await journalIn(p);
    await j.turn(`${COMMIT}; git -C ../theirs commit -q --allow-empty -m theirs`);
    await j.undo({});
    expect(p.sh("git log -1 --format=%s other; git log -1 --format=%s")).toBe("theirs\ntwo\n");
  });

  test.each(["npm test", "git status && npm test", "grep -r x --exclude-dir=.git ."])(
    "a commit during %s is asked about",
    async (target) => {
      const p = repository();
      const j = await journalIn(p);
      j.begin();
      await j.track([{ type: "exec", target, sandboxed: false }], () => p.sh("git commit -q --allow-empty -m mine"));
      expect((await j.undo({ dryRun: true })).caution).toContain("may be your own work");
    },
  );

  test("/undo previews and asks once HEAD has moved", async () => {
    const p = repository();
    await p.turn([bash("echo agent >> a")], YOLO);
    p.sh("git switch -q other");
    const model = await startModel([]);
    const typing = (stdin: string) => p.run(["--plain", "--continue", ...model.args], { stdin });
    const { stdout, stderr } = await typing("/undo\n");
    expect(stdout + stderr).toMatch(/Would undo turn 1.*HEAD has moved since, from main at \w+ to other/s);
    expect(p.read("a")).toBe("a\nagent\n");
    await typing("/undo --yes\n");
    expect(p.read("a")).toBe("a\n");
  });

  test("but commits that were only pulled may go", async () => {
    const p = repository();
    p.sh(
      "git push -q; git clone -qb main ../remote ../clone; cd ../clone; git commit -q --allow-empty -m new; git push -q",
    );
    const j = await journalIn(p);
    await j.turn("git pull -q");
    expect((await j.undo({})).conflicts).toEqual([]);
    expect(p.sh("git log -1 --format=%s; git log -1 --format=%s origin/main")).toBe("two\nnew\n");
  });
});

describe.skipIf(noGit)("git and the rest of undo", () => {
  test("a switch and a new worktree are no edits, but what is edited in the same command is", async () => {
    const p = repository();
    const switching = bash("git switch -q other && git worktree add -q .worktrees/x && echo x >> b");
    const { result, stderr } = await p.turn([switching], YOLO);
    expect([result.changedFiles, stderr]).toEqual([["b"], expect.stringContaining("Switched from main to other")]);
    const hidden = await p.turn([bash("echo x >> a; git commit -qam x; git switch -qc new")], YOLO);
    expect(hidden.result.changedFiles).toEqual(["a"]);
  });

  test.each(["", "git worktree add -q .worktrees/first"])(
    "a worktree that is too large to walk, after: %s",
    async (earlier) => {
      const p = repository(many("src"));
      p.sh(earlier);
      const before = p.state();
      const j = await journalIn(p);
      await j.turn("git worktree add -q .worktrees/x");
      expect(await j.undo({})).toMatchObject({ conflicts: [], notCovered: [] });
      expect(p.state()).toEqual(before);
      await j.redo({});
      p.write({ ".worktrees/x/mine": "mine" });
      p.sh("touch -t 203701010000 .worktrees/x/mine");
      await j.undo({});
      expect(p.sh("git -C .worktrees/x status --porcelain")).toBe("?? mine\n");
    },
  );

  test("looking changes nothing, and several turns go back as the dry run said", async () => {
    const p = repository();
    const before = p.state();
    const j = await journalIn(p);
    await j.turn(COMMIT);
    await j.turn("git switch -qc next; echo 2 >> a; git commit -qam next");
    await j.turn("touch b; git status; git gc -q");
    const preview = await j.undoSince(1, { dryRun: true });
    expect(await j.undoSince(1, {})).toEqual(preview);
    expect([preview.conflicts, p.state()]).toEqual([[], before]);
  });

  test("an undo while the work is stashed does not use the turn up", async () => {
    const p = repository();
    const j = await journalIn(p);
    await j.turn("echo 1 >> b");
    await j.turn("echo 2 >> a");
    p.sh("git stash -q -- a");
    expect(await j.undo({})).toMatchObject({ turn: 2, files: [] });
    p.sh("git stash pop -q");
    expect(await j.undo({})).toMatchObject({ turn: 2, files: [{ path: "a" }] });
  });

  // The format came with git 2.45.
  test("refs in the reftable format go back together, unless one has changed since", async ({ skip }) => {
    const p = project({ a: "a\n", script: "rm -rf .git" });
    skip(p.sh("git init -qb main --ref-format=reftable || echo old") !== "");
    p.sh("git add .; git commit -qm one; echo stashed >> a; git stash -q");
    const state = () => [p.sh(`${GIT_STATE}; git fsck --no-dangling 2>&1`), snapshot(p.dir)];
    const before = state();
    const j = await journalIn(p);
    for (const command of [`git switch -qc fix; ${COMMIT}; git stash drop -q`, "sh script"]) {
      await j.turn(command);
      expect([(await j.undo({})).conflicts, state()]).toEqual([[], before]);
    }
    await j.turn(COMMIT);
    p.sh("git branch mine");
    expect(pathsOf((await j.undo({})).conflicts)).toEqual([".git"]);
    expect(p.sh("git log -1 --format=%s mine")).toBe("agent\n");
  });

  test("a nested repository comes back with its folder", async () => {
    const p = project({ "sub/a": "a\n" });
    p.sh("cd sub; git init -q; git add a; git commit -qm one");
    const before = p.sh(`cd sub; ${GIT_STATE}`);
    const j = await journalIn(p);
    for (const command of ["rm -rf sub", "mv sub moved"]) {
      await j.turn(command);
      expect(await j.undo({})).toMatchObject({ conflicts: [], notCovered: [] });
      expect([p.sh(`cd sub; ${GIT_STATE}`), p.exists("moved")]).toEqual([before, false]);
    }
  });
});
