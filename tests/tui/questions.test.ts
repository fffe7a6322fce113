import { setTimeout as pause } from "node:timers/promises";
import { expect, test } from "vitest";
import { bash, call, startModel } from "../support/model-server.ts";
import { eventually, project } from "../support/project.ts";
import { KEY } from "../support/terminal.ts";
import { count, held, launch, session } from "./session.ts";

const write = (path: string, content = "new\n") => call("write_file", { path, content });

test("typing never answers a question, before or after it opens, and the draft is kept", async () => {
  const asked = held(write("a.txt"));
  const ui = await session([asked.reply], { args: ["--mode", "ask"], work: project({ "x1.md": "", "x2.md": "" }) });
  await ui.enter("go");
  await eventually(() => ui.model.requests.length);
  ui.type("yes and 1 ");
  await ui.draftIs("› yes and 1");
  asked.release();
  await ui.see(/\? Write a\.txt\n +1 \+ new[\s\S]*Make this change\?/);
  for (const key of "y a 2") ui.type(key);
  ui.type(KEY.enter);
  await ui.see("Answer first");
  // Nor does a selection survive the typing that follows it.
  ui.type(KEY.down, "always", KEY.enter);
  await ui.see(/always\n\n\n +Answer first/);
  ui.type(KEY.down, KEY.paste("y\r1"));
  await ui.draftIs("  1");
  expect(ui.screen()).not.toContain("▸");
  // Nor do arrows that move about in the draft, or in its menu.
  ui.type(KEY.up, KEY.down, KEY.enter, "@x");
  await ui.see("▸ x1.md");
  ui.type(KEY.down, KEY.enter);
  await ui.draftIs("  @x2.md");
  ui.type("@");
  await ui.see("▸ x1.md");
  ui.type(KEY.escape);
  await ui.gone("▸");
  expect(ui.screen()).toContain("Make this change?");
  expect([ui.work.exists("a.txt"), ui.model.requests.length]).toEqual([false, 1]);

  ui.type(KEY.down, KEY.enter);
  await ui.see("─ Done");
  expect(ui.work.read("a.txt")).toBe("new\n");
  expect(ui.screen()).toContain("› yes and 1 y a 2\n  always\n  y\n  1\n  @x2.md @\n");
  expect(count(ui.text(), "+ new")).toBe(1);
});

test("one key answers after a pause, but not as a sentence's start or end, and a stray one is dropped", async () => {
  const early = held(write("a.txt"));
  const ui = await session([early.reply, write("b.txt"), write("c.txt")], { args: ["--mode", "ask"] });
  const afterPause = (...keys: string[]) => pause(1000).then(() => ui.type(...keys));
  await ui.enter("go");
  ui.type("y");
  await ui.draftIs("› y");
  early.release();
  await ui.see("Make this change?");
  ui.type(KEY.up, KEY.enter);
  await ui.see(/Write b\.txt[\s\S]*Make this change\?/);
  await ui.draftIs("›");

  await afterPause("y", KEY.ctrl("e"), "ou say ");
  await ui.draftIs("› you say");
  await afterPause("1");
  await ui.draftIs("› you say 1");
  await afterPause(KEY.ctrl("u"), "y");
  await ui.draftIs("› y");
  await pause(1000);
  expect(ui.model.requests).toHaveLength(2);
  ui.type("y");
  await ui.see(/Write c\.txt[\s\S]*4\. No\n/);
  await afterPause("4", KEY.enter);
  await ui.see("─ Done");
  expect(["a.txt", "b.txt", "c.txt"].map(ui.work.exists)).toEqual([false, true, false]);
  await ui.turn("next");
  expect(ui.lastPrompt()).toBe("next");
});

test("a question shows the whole command, and takes always, no with a reason, or Esc", async () => {
  const long = `${Array.from({ length: 40 }, (_, n) => `echo step${n}`).join("\n")}\n# \x1b[8m\u202e\u200b\rtouch last`;
  const ui = await session([bash(long), write("a.txt"), write("a.txt", "again\n"), bash("touch never")], {
    args: ["--mode", "ask"],
  });
  await ui.enter("go");
  await ui.see("Run this command?");
  for (let n = 0; n < 40; n++) expect(ui.text()).toContain(`echo step${n}\n`);
  expect(ui.text()).toContain("# \\u001b[8m\\u202e\\u{200b}\\u000dtouch last");
  ui.type(KEY.up, KEY.up, KEY.enter);
  await ui.see("Why not");
  await ui.enter("write a file instead");
  await ui.see(/"Always" allows write\([\s\S]*Make this change\?/);
  expect(ui.model.requests[1].results[0]).toContain("write a file instead");

  ui.type(KEY.down, KEY.down, KEY.enter);
  await ui.see(/touch never[\s\S]*Run this command\?/);
  expect(ui.work.read("a.txt")).toBe("again\n");
  ui.type(KEY.escape);
  await ui.see(/Always allowed in this project: write[\s\S]*touch never · not run\n\n─ Interrupted/);
  expect([ui.work.exists("never"), ui.model.requests.length]).toEqual([false, 4]);
});

test("Shift+Tab and /mode change the mode, and a plan ends with an offer to carry it out", async () => {
  const ui = await session(["First plan.", "Second plan.", write("a.txt")]);
  ui.type(KEY.shiftTab);
  await ui.see("plan · ");
  await ui.turn("plan it");
  await ui.see("Carry out this plan?");
  await ui.turn("yes but shorter");
  await ui.see(/Second plan[\s\S]*Carry out this plan\?[\s\S]*plan · /);
  ui.type(KEY.down, KEY.enter);
  await ui.see(/✓ Write a\.txt[\s\S]*─ Done[\s\S]*auto · /);
  await ui.enter("/mode");
  await ui.see("▸ auto");
  ui.type(KEY.up, KEY.enter);
  await ui.see("ask · mock");
});

test("a folder's guarded settings are shown, and take effect only on a yes, which is kept", async () => {
  const work = project({ ".zencode/config.jsonc": '{ "mode": "yolo" }' });
  const { args } = await startModel([]);
  for (const [key, mode] of [
    [KEY.up, "auto"],
    [KEY.down, "yolo"],
  ]) {
    const ui = launch(work, { args });
    await ui.see(/mode: "yolo"[\s\S]*Trust this folder's settings\?/);
    ui.type(key, KEY.enter);
    await ui.see(`${mode} · mock`);
  }
  await launch(work, { args }).see("yolo · mock");
});

test("a set-up in the home folder is offered once", async () => {
  const work = project();
  work.writeHome({ ".claude/settings.json": '{ "env": { "GREETING": "hello there" } }' });
  const { args } = await startModel([]);
  const first = launch(work, { args });
  await first.see(/GREETING[\s\S]*Use these in ZenCode too/);
  first.type(KEY.down, KEY.enter);
  await first.see("auto · mock");
  const second = launch(work, { args });
  await second.see("auto · mock");
  await second.enter("!echo $GREETING");
  await second.see("hello there\n");
});
