import { expect, test } from "vitest";
import { bash, call } from "../support/model-server.ts";
import { project } from "../support/project.ts";
import { KEY } from "../support/terminal.ts";
import { session } from "../tui/session.ts";

const NUMBERS = Array.from({ length: 60 }, (_, at) => `n${at + 1}\n`).join("");

function repository(files = {}) {
  const work = project({ "a.txt": NUMBERS, ...files });
  work.sh("git init -qb main; git add .; git commit -qm Start");
  return work;
}

test("/diff steps through files and hunks, x takes one back, and typing goes to the draft", async () => {
  const edits = bash("sed -i 's/^n2$/two/;s/^n50$/fifty/' a.txt; seq 101 130 > b.txt; printf '\\0' > c.bin");
  const ui = await session([edits, "Done.", "Noted."], { work: repository(), args: ["--mode", "yolo"] });
  const press = (key: string, wanted: RegExp) => {
    ui.type(key);
    return ui.until(() => wanted.test(ui.screen()), String(wanted));
  };
  await ui.turn("Edit");
  await ui.enter("/diff");
  await ui.see(/\+ two.*file 1 of 3 · hunk 1 of 2/s);
  await press(KEY.right, /b\.txt · created.*\+ 101.*more rows/s);
  await press(KEY.down.repeat(2), /\+ 130/);
  await press(KEY.right, /c\.bin.*No diff: it is binary/s);
  await press("x", /file 3 of 3.*taken back/);
  await press(KEY.left.repeat(2) + KEY.down, /\+ fifty.*hunk 2 of 2/s);
  await press("x", /hunk 2 of 2 · taken back/);
  expect([ui.work.read("a.txt"), ui.work.exists("c.bin")]).toEqual([NUMBERS.replace("n2\n", "two\n"), false]);
  await ui.turn("undo nothing");
  expect(ui.text()).toContain("Took back 2 hunks in a.txt, c.bin.");
  expect(ui.model.requests.at(-1).prompts.join()).toMatch(/Reverted in part: "a.txt".*undo nothing/s);

  await ui.enter("!echo typed >> a.txt");
  await ui.see(/typed >> a\.txt.*exit 0/s);
  await ui.enter("/diff --all a.txt");
  await ui.see("file 1 of 1 · hunk 1 of 1");
  await press(KEY.escape, /Ask anything/);
  await ui.enter("/redo");
  await ui.see("Redid turn 1");
  expect(ui.work.read("a.txt")).toMatch(/two.*fifty.*typed/s);
});

test("/commit takes another message, and asks before it includes a file whose lines the user rewrote", async () => {
  const script = [bash("sed -i s/^n2$/two/ a.txt; seq 3 > b.txt"), "Done.", "Proposed"];
  const ui = await session(script, { work: repository(), args: ["--mode", "yolo"] });
  await ui.turn("Edit");
  ui.work.sh("sed -i s/2/mine/ b.txt; echo mine >> a.txt");
  await ui.enter("/commit");
  await ui.see(/In b\.txt, your edits.*Proposed.*Yes, commit 1 file.*Commit 2 files +with your edits in b\.txt/s);
  ui.type(KEY.down.repeat(3), KEY.enter);
  await ui.see("The commit message");
  await ui.enter("My own words");
  await ui.until(() => ui.screen().includes("Write another message"));
  ui.type(KEY.down.repeat(2), KEY.enter);
  await ui.see(/Committed \w+ My own words/);
  expect(ui.work.sh("git show HEAD:b.txt; git diff -U0 | grep '^[-+][^-+]'")).toBe("1\nmine\n3\n+mine\n");
});

test("/review shows findings, which the next prompt can name, and --worktree names a changed worktree", async () => {
  const script = [
    call("write_file", { path: "new.txt", content: "oops\n" }),
    "Done.",
    "new.txt:1: It says oops.",
    "Fixed.",
  ];
  const ui = await session(script, { work: repository(), args: ["-w", "side"] });
  await ui.turn("Write");
  await ui.enter("/review");
  await ui.see("new.txt:1: It says oops.");
  await ui.turn("Fix it");
  expect(ui.model.requests.at(-1).prompts.join()).toContain("It says oops.");
  ui.type(KEY.ctrl("d"));
  expect(await ui.exited).toBe(0);
  expect(ui.text()).toMatch(/--resume \w+ -w side.*The worktree side has changes to new\.txt, and stays in \S+side\./s);
  expect(ui.work.exists("new.txt")).toBe(false);
});
