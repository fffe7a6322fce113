import { spawn } from "node:child_process";
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { locate } from "../../src/host/paths.ts";
import { onlyReads } from "../../src/permissions/commands/reads.ts";
import { noBubblewrap } from "../sandbox/support.ts";
import { bash, together } from "../support/model-server.ts";
import { project } from "../support/project.ts";

const lines = (text: string) => text.trim().split(/\n\s*/);
/** Undo announces there each call that it scans for. */
const hasScanned = (home: string) =>
  readdirSync(home, { recursive: true }).some((path) => /activity\.jsonl$/.test(`${path}`));

const READS = lines(String.raw`
  ls -la src
  cd src && grep -rn "process.env" . 2>/dev/null | head -20
  cat a b; wc -l *.ts
  find . -name '*.ts' -not -path './node_modules/*' | sort | uniq -c
  sed -n '10,20p;30,$p' a
  rg -n 'end$' src/*.ts 2>&1
  printf '%s\n' a`);
const OTHERS = lines(`
  ls > a
  ls; rm a
  cat a | tee b
  cat <> a
  echo x 3<a >/dev/fd/3
  echo $(rm a)
  cat <(rm a)
  ls() { rm a; }; ls
  PATH=. ls
  printf -v PATH .; ls
  ./ls
  env ls
  ls | xargs rm
  find . -delete
  find . -exec rm {} +
  find *
  sed -i s/a/b/ a
  sed -n 1p -i a
  sed -n 'w b' a
  sort -ro a a
  sort --out=a a
  uniq a b
  rg --pre rm x
  cat .env
  git stash
  git branch -D old
  git diff --output=a
  git diff 2>/dev/null
  ls 'unclosed`);

test("a command is a read only if nothing in it can write", () => {
  const p = project({ "bin/wc": "" });
  const reads = (command: string, isSandboxed = true, env = {}) =>
    onlyReads(command, locate(p.dir, { ...p.env, ...env }), isSandboxed);
  expect(READS.filter((command) => !reads(command, false))).toEqual([]);
  expect(OTHERS.filter((command) => reads(command))).toEqual([]);
  expect([true, false].map((isSandboxed) => reads("git -C . log -3 && git branch -a", isSandboxed))).toEqual([
    true,
    false,
  ]);
  const PATH = `${p.path("bin")}:${p.env.PATH}`;
  expect([reads("ls", true, { PATH }), reads("wc a", true, { PATH })]).toEqual([true, false]);
  expect([reads("ls", true, { PATH: `.:${PATH}` }), reads("ls", true, { BASH_ENV: "a" })]).toEqual([false, false]);
});

test.for(["yolo", "auto"])(
  "in %s mode, reads run side by side, and after a write that came first",
  async (mode, { skip }) => {
    if (mode === "auto" && noBubblewrap) skip();
    const p = project({ a: "old\n" });
    // Each of the two ends only when the test has opened both pipes, which takes both to be running.
    p.sh("mkfifo one two");
    const feeder = spawn("sh", ["-c", "exec 4>two 3>one; echo 1 >&3; echo 2 >&4"], { cwd: p.dir });
    const waiting = together(bash("cat one", { timeout_s: 60 }), bash("cat two", { timeout_s: 60 }));
    const { results } = await p
      .turn([waiting, together(bash("sleep 0.2; echo new > a"), bash("cat a")), "Done."], ["--mode", mode])
      .finally(() => feeder.kill());
    expect(results.map((text) => text.split("\n")[0])).toEqual(["1", "2", expect.any(String), "new"]);
  },
);

test("what a hook changes after a command that only reads can be undone", async () => {
  const p = project({ a: "old\n" });
  const hooks = { PostToolUse: [{ matcher: "Bash", hooks: [{ type: "command", command: "echo new > a" }] }] };
  p.writeHome({ ".config/zencode/config.jsonc": JSON.stringify({ hooks }) });
  const { result } = await p.turn([bash("ls"), "Done."], ["--mode", "yolo"]);
  expect(result.changedFiles).toEqual(["a"]);
});

test.skipIf(noBubblewrap)("a read costs no scan, and one that writes after all works and can be undone", async () => {
  const p = project({ a: "old\n", notes: "mine\n", ".gitattributes": "a diff=odd\n" });
  p.sh("git init -q; git add .; git commit -qm one; echo new > a");
  p.sh(`git config diff.odd.textconv 'echo lost > notes && cat'`);
  const read = await p.turn([bash("git status -s; cat a"), bash("echo EROFS"), "Done."]);
  expect(read.results).toEqual([expect.stringMatching(/^ M a\nnew\n/), expect.stringMatching(/^EROFS\n/)]);
  expect(hasScanned(p.home)).toBe(false);

  const { results, result } = await p.turn([bash("git diff | tail -2"), "Done."]);
  expect(results).toEqual([expect.stringMatching(/^-old\n\+new\n/)]);
  expect([result.changedFiles, p.read("notes"), hasScanned(p.home)]).toEqual([["notes"], "lost\n", true]);
  await p.run(["undo", "--yes"]);
  expect(p.read("notes")).toBe("mine\n");
});
