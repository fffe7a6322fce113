import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { bash, call } from "../support/model-server.ts";
import { project } from "../support/project.ts";
import { noBubblewrap, sandboxed, USERS, withUser } from "./support.ts";

const OK = "[exit status 0]";
const INIT = "git init -q && git add -A && git commit -qm first";
const COMMIT = "echo $RANDOM >> a && git add -A && git commit -qm next";

describe.skipIf(noBubblewrap).each(USERS)("as %s", (user) => {
  test("a commit takes in the work, and no placeholder or hidden file", async () => {
    const box = sandboxed(user, { a: "", ".env.test": "PORT=1\n" });
    box.sh(INIT);
    box.write({ ".env": "A=synthetic-secret", ".env.test": "PORT=1\nA=synthetic-secret\n", "notes.mine": "" });
    box.writeHome({ ".config/git/ignore": "*.mine\n" });
    const told = await box.commands({ commit: COMMIT, seen: "ls -A; cat .env.test; git status --short" });
    expect(told.commit).toBe(OK);
    expect(told.seen).toContain(`.env\n.env.test\n.git\na\nnotes.mine\nPORT=1\n${OK}`);
    expect(box.sh("git show --name-only --format=%s")).toBe("next\n\na\n");
    expect(box.read(".env.test")).toContain("synthetic-secret");
  });

  test("commits work in a linked worktree and in a subfolder", async () => {
    const box = sandboxed(user, { "sub/a": "", top: "" });
    box.sh(`${INIT} && git worktree add -q ../linked && echo A=synthetic-secret > .env`);
    const config = box.read(".git/config");
    const tamper = "git config core.fsmonitor x; echo gitdir: /tmp > .git; echo x > ../work/top";
    const linked = await box.commands({ commit: COMMIT, tamper }, { cwd: join(box.root, "linked") });
    const sub = await box.commands(
      { commit: COMMIT, tamper: "echo x > ../top; cat ../.env" },
      { cwd: box.path("sub") },
    );
    expect([linked.commit, sub.commit]).toEqual([OK, OK]);
    expect(sub.tamper).not.toContain("synthetic-secret");
    expect(box.sh("git log --format=%s main; git -C ../linked log --format=%s")).toBe("next\nfirst\nnext\nfirst\n");
    expect([box.read(".git/config"), box.read("top")]).toEqual([config, ""]);
  });

  test("hooks, config and settings stay as they were", async () => {
    const box = sandboxed(user, {
      "deep/nested/a": "",
      "lib/a": "",
      ".zencode/config.jsonc": "{}",
      "ours/pre-push": "",
    });
    box.sh(`(cd deep/nested && ${INIT}); (cd lib && ${INIT}) && mv lib ../lib && git init -q`);
    box.sh("git -c protocol.file.allow=always submodule -q add ../lib module && git config core.hooksPath ours");
    box.sh("rm -r .git/hooks deep/nested/.git/hooks && ln -s ../../../ours deep/nested/.git/hooks");
    const targets = [
      ...[".git/config", ".git/hooks/pre-commit", ".git/commondir", ".git/config.worktree", "ours/pre-push"],
      ...[
        "deep/nested/.git/config",
        ".git/modules/module/config",
        ".git/modules/module/hooks/pre-commit",
        "module/.git",
      ],
      ...[".zencode/config.jsonc", ".zencode/new", ".mcp.json"],
    ];
    const told = await box.commands({
      write: `for f in ${targets.join(" ")}; do mkdir -p $(dirname $f); echo planted >> $f; done`,
      rename: "mv .git old; mv .zencode old2; mv deep/nested/.git old3",
      relink: "rm deep/nested/.git/hooks && mkdir deep/nested/.git/hooks && echo planted > deep/nested/.git/hooks/x",
      carry: "mv deep moved && echo planted > moved/nested/.git/commondir",
      job: bash("until test -e go; do sleep 0.05; done; echo planted > .mcp.json", { background: true }),
      go: "touch go",
      wait: call("job", { action: "wait", id: 1 }),
    });
    expect(box.sh("grep -rl planted . || true")).toBe("");
    expect(readdirSync(box.dir).filter((name) => name.startsWith("old"))).toEqual([]);
    expect(readlinkSync(box.path("moved/nested/.git/hooks"))).toBe("../../../ours");
    const kept = /\.mcp\.json is protected.* kept as (\S+)\.\]/.exec(told.write)[1];
    expect(readFileSync(kept, "utf8")).toBe("planted\n");
    expect(told.notices.join("\n")).toContain(kept);
  });

  test("a new repository works, and keeps nothing that runs a program", async () => {
    const box = sandboxed(user, { a: "" });
    box.sh("git init -q ../other");
    const told = await box.commands({
      init: `${INIT} && git config user.name Ann && git clone -q . copy && git worktree add -q tree && echo copy tree | tr ' ' '\\n' > .gitignore`,
      commit: COMMIT,
      armed:
        "git init -q armed && cd armed && git config core.fsmonitor planted && echo planted > .git/hooks/pre-commit",
      apart: "git init -q --separate-git-dir store apart && git -C apart config alias.x '!planted'",
    });
    expect([told.init, told.commit]).toEqual([OK, OK]);
    expect(box.sh("git config user.name; git -C copy remote; git -C tree log --format=%s")).toBe(
      "Ann\norigin\nfirst\n",
    );
    expect(box.sh("grep -rl planted . || true; git -C armed status --short")).toBe("");
    expect(told.armed).toContain("armed/.git/config is protected");
  });

  test("what an approved command writes is not blamed on a job", async () => {
    const box = sandboxed(user);
    await box.commands({
      job: bash("sleep 300", { background: true }),
      approved: bash("echo {} > .mcp.json", { access: "full" }),
    });
    expect(box.read(".mcp.json")).toBe("{}\n");
  });

  test("a link cannot steer the check, or a writable path, at files outside", async () => {
    const box = sandboxed(user);
    box.writeHome({ "hooks/marker": "kept", ".config/zencode/config.jsonc": '{"sandbox":{"writable":["build"]}}' });
    box.sh("git init -q && git config core.hooksPath tools/hooks");
    const told = await box.commands({
      link: "ln -s ~ tools; ln -s ~ build",
      write: "echo changed > build/hooks/marker",
    });
    expect(told.link).toContain("tools is protected");
    expect(readFileSync(join(box.home, "hooks/marker"), "utf8")).toBe("kept");
  });

  test("a .git file cannot open another repository for writing", async () => {
    const box = sandboxed(user, { a: "" });
    box.sh("git init -q ../other && echo gitdir: ../other/.git > .git");
    const told = await box.commands({ commit: COMMIT });
    expect(told.commit).toContain("Read-only file system");
  });
});

describe.skipIf(noBubblewrap)("everyday git", () => {
  test("what it writes to the config is kept, and what leaves the project takes one question", async () => {
    const p = project({ a: "" });
    p.sh(
      `${INIT}; git branch -M main; git init -q --bare ../remote; git remote add origin ../remote; git push -q origin main`,
    );
    const steps = [
      "git switch -qc fix origin/main && git branch -m topic && git remote add up https://example.invalid/up",
      "git fetch -q origin; git config pull.rebase true; git config core.fsmonitor planted",
      "git push -qu origin topic",
      "git worktree add -q ../x",
    ];
    const { send, asked, results } = await withUser(
      p,
      steps.map((step) => bash(step)),
      "once",
    );
    await send();
    expect(results()).toEqual([OK, expect.stringContaining(".git/config is protected"), OK, OK]);
    expect(asked).toEqual([expect.stringContaining("git push"), expect.stringContaining("git worktree add")]);
    expect(p.sh("git rev-parse --abbrev-ref @{u}; git remote; git config pull.rebase; git -C ../x status -sb")).toBe(
      "origin/topic\norigin\nup\ntrue\n## x\n",
    );
    expect(p.read(".git/config")).not.toContain("planted");
  });

  test("a checkout changes tracked env, hook and settings files, and nothing else does", async () => {
    const files = (text) => ({
      ".env.development": `A=${text}\n`,
      ".husky/pre-push": text,
      ".zencode/commands/a.md": text,
    });
    const p = project({ ...files("one"), ".husky/gone": "" });
    p.sh(
      `${INIT}; git branch -M main; git config core.hooksPath .husky/_; git switch -qc other; git rm -q .husky/gone`,
    );
    p.write({ ...files("two"), ".mcp.json": "{}" });
    p.sh("git add -A; git commit -qm second; git switch -q main");
    const steps = [
      bash("until test -e go; do sleep 0.05; done; echo planted > .mcp.json; git config alias.a planted", {
        background: true,
      }),
      bash("git switch -q other && git status --short"),
      bash(
        "git switch -qc own && git config user.name Ann; echo planted | tee .husky/pre-push > .husky/new; git commit -qam own",
      ),
      bash("git checkout -q HEAD -- .husky/pre-push"),
      bash("touch go"),
      call("job", { action: "wait" }),
    ];
    const { send, results, notices } = await withUser(p, steps, "once");
    await send();
    expect(results()[1]).toBe(OK);
    expect(notices[0]).toMatch(/^Git changed hooks or settings: .*\.husky\/pre-push/);
    expect([".env.development", ".husky/pre-push", ".mcp.json"].map(p.read)).toEqual(["A=two\n", "two", "{}"]);
    expect([".husky/gone", ".husky/new"].filter(p.exists)).toEqual([]);
    expect(p.read(".git/config")).toContain("Ann");
    expect(p.read(".git/config")).not.toContain("planted");
  });
});
