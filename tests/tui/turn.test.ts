import { expect, test } from "vitest";
import { bash, call, together } from "../support/model-server.ts";
import { eventually, project } from "../support/project.ts";
import { KEY } from "../support/terminal.ts";
import { count, held, session } from "./session.ts";

const ANSWER = "# Result\n\nIt is **fixed**.\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n```ts\nconst x = 'y';\n```\n";
const waitFor = (file: string) => `until [ -e ${file} ]; do sleep 0.05; done`;

test("a turn shows thinking, calls, a diff, a live command, Markdown and a receipt", async () => {
  const work = project({ "a.txt": "one\ntwo\n" });
  work.writeHome({
    ".config/zencode/config.jsonc": JSON.stringify({
      providers: { "openai-compatible": { models: { mock: { price: { input: 100, output: 100 } } } } },
    }),
  });
  const ui = await session(
    [
      { reasoning: "Let me ponder.", ...call("read_file", { path: "a.txt" }) },
      together(
        call("edit_file", { path: "a.txt", edits: [{ old_text: "two", new_text: "2" }] }),
        bash(`seq -f row%g 30; ${waitFor("go")}; rm go; exit 2`),
      ),
      ANSWER,
    ],
    { work, args: ["--mode", "yolo"], columns: 100 },
  );
  await ui.enter("fix it");
  await ui.see(/● \$ seq.* · [\d.]+s\n( {2}│ row\d+\n){3} {2}│ row30\n/);
  work.write({ go: "" });
  await ui.see(/─ Done · 1 file changed \(a\.txt\) · [\d.]+s · \$0\.\d+/);
  expect(ui.text()).toContain("✓ Read a.txt · 2 lines");
  expect(ui.text()).toMatch(/✓ Edit a\.txt · \+1 -1\n +1 {3}one\n +2 - two\n +2 \+ 2\n/);
  expect(ui.text()).toMatch(/✗ \$ seq.* · exit 2 · [\d.]+s\n {2}… 22 more lines \(Ctrl\+O\)/);
  expect(ui.text()).toMatch(/ {2}Result\n\n {2}It is fixed\.\n\n.*\n {2}│ a │ b │/);
  expect(ui.screen()).toMatch(/yolo · mock · \d+% context · \$0\.\d+$/);
  expect(ui.cellAt("Let me ponder")?.isDim()).toBeTruthy();
  expect(ui.cellAt("fixed.")?.isBold()).toBeTruthy();
  expect(["- two", "+ 2", "const x", "'y'"].map((text) => ui.cellAt(text)?.getFgColor())).toEqual([1, 2, 5, 2]);
  expect(ui.raw()).not.toMatch(/\x1b\[[34]8;|\x07/);

  expect(ui.text()).not.toContain("row7\n");
  ui.type(KEY.ctrl("o"));
  await ui.see(/row1\n {2}row2\n[\s\S]*row7\n[\s\S]*row30/);
});

test("typing steers, Esc stops and keeps what there was, and nothing typed is lost", async () => {
  const failure = held({ raw: (response) => response.writeHead(400).end('{"error":{"message":"No good"}}') });
  const ui = await session(
    [
      bash(waitFor("go")),
      { text: "Half a sent", hang: true },
      bash("echo so far $((1 + 1)); sleep 600"),
      failure.reply,
      "Got the late one.",
    ],
    { args: ["--mode", "yolo"] },
  );
  await ui.enter("start");
  await ui.see("● $ until");
  await ui.enter("use tabs");
  await ui.see("↳ use tabs");
  ui.work.write({ go: "" });
  await ui.see("Half a sent");
  expect(ui.lastPrompt()).toBe("use tabs");
  expect(ui.text()).toContain("› use tabs");

  await ui.enter("never delivered");
  await ui.see("↳ never delivered");
  ui.type(KEY.escape);
  await ui.see(/Half a sent\n\n─ Interrupted/);
  await ui.draftIs("› never delivered");

  ui.type(KEY.enter);
  await ui.see("│ so far 2");
  ui.type(KEY.escape);
  await ui.see(/interrupted\n {2}│ so far 2[\s\S]*─ Interrupted/);

  await ui.enter("this fails");
  await eventually(() => ui.model.requests.length === 4);
  await ui.enter("too late");
  await ui.see("↳ too late");
  failure.release();
  await ui.see(/No good[\s\S]*─ Failed[\s\S]*› too late\n\n {2}Got the late one/);
  expect(count(ui.text(), "Half a sent")).toBe(1);
});

test("a retry shows its reason and a countdown, and the bell rings after long work", async () => {
  const busy = (response) => response.writeHead(429, { "retry-after": "11" }).end('{"error":{"message":"Slow down"}}');
  const ui = await session([{ raw: busy }, "At last."]);
  await ui.enter("go");
  await ui.see(/Slow down[\s\S]*Retry 1 in \d+s/);
  await ui.see(/Retry 1 in [1-4]s/);
  expect(ui.raw()).not.toContain("\x07");
  await ui.see("─ Done");
  await eventually(() => ui.raw().includes("\x07"));
  expect(ui.text()).not.toContain("Retry");
});
