import { readFileSync } from "node:fs";
import { join } from "node:path";
import { diffArrays } from "diff";
import fc from "fast-check";
import { expect, test } from "vitest";
import { editsBetween, withEdits } from "../../src/features/undo/authors/edits.ts";
import { changedRuns, hunksOf, linesOf } from "../../src/host/diff.ts";
import { bash, call, startModel } from "../support/model-server.ts";
import { eventually, project, REPO } from "../support/project.ts";
import { journalIn, YOLO } from "../undo/support.ts";

const lines = (words: string) => (words ? `${words.replaceAll(" ", "\n")}\n` : "");
const changed = (patch = "") =>
  hunksOf(patch)
    .join("")
    .match(/^[-+].*/gm) ?? [];
const NUMBERS = Array.from({ length: 30 }, (_, at) => `n${at + 1}`).join(" ");

test("the edits between any two texts lead from the lines of one to those of the other", () => {
  const text = fc.string({ unit: fc.constantFrom("a", "b", "\n"), maxLength: 10 });
  const texts = fc.tuple(text, text, text, text);
  const property = fc.property(
    texts,
    fc.nat(100),
    fc.constantFrom([], [""]),
    ([head, one, other, tail], times, end) => {
      const [old, fresh] = [one, other].map((middle) => head.repeat(times) + middle + tail.repeat(times));
      const before = [...linesOf(old), ...end];
      const edits = editsBetween(
        before.map((text) => ({ text })),
        Buffer.from(old),
        Buffer.from(fresh),
      );
      expect(withEdits(before, edits, ({ texts }) => texts)).toEqual([...linesOf(fresh), ...end]);
    },
  );
  fc.assert(property, { seed: 20, numRuns: 2000 });
});

test("a diff that skips the search changes no more lines than the search would", () => {
  const side = fc.array(fc.constantFrom(..."abcdefgh"), { maxLength: 8 });
  const property = fc.property(side, side, (old, fresh) => {
    const removed = changedRuns(old, fresh).flatMap(({ from, to }) => old.slice(from, to));
    expect(removed).toHaveLength(diffArrays(old, fresh).flatMap((part) => (part.removed ? part.value : [])).length);
  });
  fc.assert(property, { seed: 21, numRuns: 1000 });
});

// After the first, each version is the agent's, or the user's if it starts with "me".
test.each([
  ["lines of the user's between two turns", ["a b c", "A b c", "me A b u c", "A b u C"], "-a +A -c +C"],
  ["a line of the user's inside the agent's", ["a", "a X Y", "me a X u Y"], "+X +Y"],
  ["a line that the user rewrote", ["a b c", "A b C", "me u b C"], "-c +C"],
  ["a line that the user put back", ["a b c d", "A B c d", "me A b c d"], "-a +A"],
  ["a removal that the user put back", ["a b c d", "a c D", "me a b c D"], "-d +D"],
  ["a file that the user reset", ["a b", "A b", "me a b", "a B"], "-b +B"],
  ["a line of the user's that the agent changed", ["a", "A", "me A u", "A V"], "-a -u +A +V"],
  ["a new file that the user added to", [null, "X Y", "me X Y u"], "+X +Y"],
  ["a change that came to nothing", ["a b", "A b", "me A b u", "a b u"], ""],
])("diff --all with %s", async (_, [first, ...versions], wanted) => {
  const p = project(first === null ? {} : { f: lines(first) });
  const j = await journalIn(p);
  for (const version of versions) {
    const write = () => p.write({ f: lines(version.replace(/^me /, "")) });
    if (version.startsWith("me ")) write();
    else await j.turn(write);
  }
  expect(changed((await j.show({ all: true })).files[0]?.patch).join(" ")).toBe(wanted);
});

test("taking back every hunk of diff --all leaves the user's lines, and redo brings the agent's back", async () => {
  const edit = fc.tuple(fc.boolean(), fc.nat(), fc.constantFrom("add", "change", "remove"));
  const property = fc.asyncProperty(fc.array(edit, { minLength: 2, maxLength: 8 }), async (edits) => {
    const text = NUMBERS.split(" ");
    const p = project({ f: lines(NUMBERS) });
    const j = await journalIn(p);
    for (const [index, [isAgent, place, kind]] of edits.entries()) {
      const at = place % text.length;
      if (isAgent) text.splice(at, kind === "add" ? 0 : 1, ...(kind === "remove" ? [] : [`agent${index}`]));
      else text.splice(at, 0, `user${index}`);
      const write = () => p.write({ f: lines(text.join(" ")) });
      if (isAgent) await j.turn(write);
      else write();
    }
    const { files, changes } = await j.show({ all: true });
    expect(changed(files[0]?.patch).filter((line) => /^\+(?!agent)/.test(line))).toEqual([]);
    for (const hunk of hunksOf(files[0]?.patch ?? "")) await j.takeBack(changes[0], hunk, undefined);
    const users = edits.flatMap(([isAgent], index) => (isAgent ? [] : `user${index}`));
    const left = p.read("f").trim().split("\n");
    expect(left.filter((line) => line.startsWith("n"))).toEqual(NUMBERS.split(" "));
    expect(left.filter((line) => !line.startsWith("n")).sort()).toEqual(users);
    expect((await j.show({ all: true })).files).toEqual([]);
    while ((await j.redo({})).turn !== null);
    expect(p.read("f")).toBe(lines(text.join(" ")));
  });
  await fc.assert(property, { seed: 20, numRuns: 25 });
});

test("a hunk that was taken back stays so when a later turn is undone, and a conflict changes nothing", async () => {
  const p = project({ f: lines(NUMBERS) });
  const j = await journalIn(p);
  await j.turn("sed -i s/^n2$/two/ f");
  await j.turn("sed -i 's/^n15$/fifteen/;s/^n29$/late/' f");
  const { files, changes } = await j.show({ all: true });
  const [two, , late] = hunksOf(files[0].patch);
  await j.takeBack(changes[0], two, undefined);
  p.sh("sed -i s/late/mine/ f");
  await expect(j.takeBack(changes[0], late, undefined)).rejects.toThrow("changed since, in the same lines");
  p.sh("sed -i s/mine/late/ f");
  expect(await j.undo({})).toMatchObject({ turn: 2, conflicts: [] });
  expect(p.read("f")).toBe(lines(NUMBERS));
});

test("blame and diff --all follow edits by tool and by shell, through undo, forks and the user's edits", async () => {
  const p = project({ "src/f.txt": "a\r\nb\r\nc\r\n" });
  const edit = call("write_file", { path: "src/g.txt", content: "made\n" });
  const first = await p.turn([edit, bash("sed -i s/a/ä/ src/f.txt"), "Done."], YOLO, { prompt: "First\x1b[2J job" });
  p.sh("sed -i '1i mine' src/f.txt");
  const second = await p.turn([bash("sed -i s/c/see/ src/f.txt"), "Done."], [...YOLO, "--fork"], { prompt: "Second" });
  await p.turn([bash("sed -i s/see/wrong/ src/f.txt"), "Done."], [...YOLO, "-c"]);
  await p.run(["undo", "--yes"]);
  const [one, two] = [first.result.sessionId, second.result.sessionId];
  expect((await p.run(["blame", "f.txt"], { cwd: p.path("src") })).stdout).toBe(
    `${one} turn 1  First job\n  2  ä\n${two} turn 2  Second\n  4  see\n`,
  );
  p.write({ "../all.patch": (await p.run(["diff", "--all"])).stdout });
  p.sh("git apply -R ../all.patch");
  expect([p.read("src/f.txt"), p.exists("src/g.txt")]).toEqual(["mine\na\r\nb\r\nc\r\n", false]);
  for (const [args, code, message] of [
    [["blame", "src/f.txt"], 0, "No session on record wrote a line"],
    [["blame", "nothing"], 2, "There is no file nothing"],
    [["diff", "--all", "--turn", "1"], 2, "not both"],
  ] as const) {
    expect(await p.run([...args])).toMatchObject({ code, stderr: expect.stringContaining(message) });
  }
});

test("/commit in a subfolder: twice, beside staged and unstaged lines, past a hook, with filters and ignored files", async () => {
  const p = project({ "app/f": lines(NUMBERS), "app/old": "x\n", "app/w.bat": "a\r\nb\r\n", other: "o\n" });
  p.write({ ".gitignore": "*.log\n", ".gitattributes": "*.bat text eol=crlf\n" });
  p.sh("git init -q; git add .; git commit -qm Start; sed -i s/^n30$/staged/ app/f; echo p > other; git add .");
  p.sh("sed -i s/^n3$/mine/ app/f; printf 'u\\r\\n' >> app/w.bat");
  p.sh("printf '#!/bin/sh\\nrm $0; echo Lint failed; exit 1' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit");
  const model = await startModel([
    bash(
      "sed -i s/^n2$/two/ f; sed -i s/a/A/ w.bat; rm old; echo > a.log; echo hi > 'n w'; chmod +x 'n w'; ln -s f link",
    ),
    "Done.",
    "```\nProposed subject\n```",
    bash("sed -i 's/^two$/zwei/;s/^n10$/ten/' f"),
    "Done.",
  ]);
  const typed = ["One", "/commit Refused", "1", "/commit", "1", "Two", "/commit Second", "1", "/commit"];
  const { stdout } = await p.run(["--plain", "-C", "app", ...YOLO, ...model.args], { stdin: typed.join("\n") });
  expect(stdout).toMatch(/Lint failed.*Committed \w+ Proposed subject.*Committed \w+ Second.*Nothing to commit/s);
  const diff = (args: string) => p.sh(`git diff ${args} | grep '^[-+][^-+]' | tr '\\n' ' '`);
  expect(diff("HEAD~2 HEAD~")).toBe("-n2 +two +f +hi -x -a +A ");
  expect(diff("HEAD~ HEAD")).toBe("-two +zwei -n10 +ten ");
  expect(diff("--cached")).toBe("-n30 +staged -o +p ");
  expect(diff("")).toBe("-n3 +mine +u ");
  expect(p.sh("git ls-tree HEAD 'app/n w' app/link app/a.log | cut -c-6")).toBe("120000\n100755\n");
  expect(model.requests[2].prompts[0]).toMatch(/Start.*One.*\+two/s);
});

test("/commit knows what is committed, after a restart and after the user's own commit, and keeps git's modes", async () => {
  const p = project({ f: lines(NUMBERS), g: "a\nb\n" });
  p.sh("git init -q; git add .; git commit -qm Start; git config core.fileMode false; chmod +x f g; echo mine >> f");
  const session = async (command: string, ...flags: string[]) => {
    const model = await startModel([bash(command), "Done."]);
    await p.run(["--plain", ...flags, ...YOLO, ...model.args], { stdin: "Go\n/commit Work\n1" });
    return changed(
      p.sh("git show --format= -U0 | grep -v '^[-+][-+]'; git show --format= --summary | sed 's/^/+/'"),
    ).join(" ");
  };
  expect(await session("sed -i '2a X' f")).toBe("+X");
  const sessions = "~/.local/share/zencode/projects/*/sessions";
  const { at } = JSON.parse(p.sh(`grep -h '^{"type":"change"' ${sessions}/*.jsonl`));
  const stored = readFileSync(join(REPO, "tests/fixtures/committed-1.json"), "utf8").replace("$AT", at);
  expect(p.sh(`cat ${sessions}/*/committed-1.json`)).toBe(stored);
  await p.turn([bash("echo Y >> g"), "Done."], [...YOLO, "-c"]);
  p.sh("git commit -qm Mine g; sed -i '1i mine' g");
  expect(await session("sed -i '/[XY]/d' f g", "-c")).toBe("-X -Y");
  expect(changed(p.sh("git diff | grep -v '^[-+][-+]'"))).toEqual(["+mine", "+mine"]);
});

test("/commit replaces nothing that is only in the index, nor what is staged while it asks", async () => {
  const p = project({ gone: "a\n", mixed: "a\n", plain: lines(NUMBERS) });
  p.sh(
    "git init -q; git add .; git commit -qm Start; echo staged | tee gone mixed; git add .; echo a | tee gone mixed",
  );
  const model = await startModel([bash("rm gone; seq 2 >> mixed; sed -i s/^n1$/one/ plain; git add plain"), "Done."]);
  const run = p.start(["--plain", ...YOLO, ...model.args, "Go"], { stdin: "open" });
  const type = async (after: RegExp, text: string, meanwhile = "true") => {
    await eventually(() => after.test(run.output.stdout));
    p.sh(meanwhile);
    run.child.stdin.write(`${text}\n`);
  };
  await type(/Done\./, "/commit Work", "sed -i s/2/mine/ mixed");
  await type(/staged: gone, mixed\..*to cancel/s, "1", "echo late >> plain; git add plain; sed -i '$d' plain");
  await type(/Run \/commit again/, "/commit Work\n1");
  await type(/Committed/, "/quit");
  expect(p.sh("git show :gone :mixed; git show :plain | tail -1; git show --format= --name-only")).toBe(
    "staged\nstaged\nlate\nplain\n",
  );
});

test("/commit says what to do outside a repository and in a merge, and makes a first commit", async () => {
  const p = project();
  const model = await startModel([
    bash("echo a > a"),
    "Done.",
    bash("git init -q; touch .git/MERGE_HEAD"),
    "Done.",
    bash("rm .git/MERGE_HEAD"),
    "Done.",
  ]);
  const typed = ["One", "/commit", "Two", "/commit", "Three", "/commit First", "1"];
  const { stdout } = await p.run(["--plain", ...YOLO, ...model.args], { stdin: typed.join("\n") });
  expect(stdout).toMatch(/start one here with git init.*git merge --continue.*Committed \w+ First/s);
  expect(p.sh("git status --short; git ls-files")).toBe("a\n");
});
