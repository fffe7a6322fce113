import { join } from "node:path";
import { expect, test } from "vitest";
import { bash, call, together } from "../support/model-server.ts";
import { IS_BINARY } from "../support/needs.ts";
import { eventually, project } from "../support/project.ts";
import { KEY } from "../support/terminal.ts";
import { count, held, launch, session } from "./session.ts";

const ANSWER = "# Result\n\nIt is **fixed**.\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n```ts\nconst x = 'y';\n```\n";
const waitFor = (file: string) => `until [ -e ${file} ]; do sleep 0.05; done`;
const preloading = (script: string) => ({
  work: project({ "preload.cjs": script }),
  env: { NODE_OPTIONS: "-r ./preload.cjs" },
});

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
  await ui.see(/─ Done · 1 file changed \(a\.txt\) · no test was run · [\d.]+s · \$0\.\d+/);
  expect(ui.text()).toContain("✓ Read a.txt · 2 lines");
  expect(ui.text()).toMatch(/✓ Edit a\.txt · \+1 -1\n +1 {3}one\n +2 - two\n +2 \+ 2\n/);
  expect(ui.text()).toMatch(/✗ \$ seq.* · exit 2 · [\d.]+s\n {2}… 22 more lines \(Ctrl\+O\)/);
  expect(ui.text()).toMatch(/ {2}Result\n\n {2}It is fixed\.\n\n.*\n {2}│ a │ b │/);
  expect(ui.screen()).toMatch(/yolo · mock · \d+% context · \$0\.\d+$/);
  expect(ui.cellAt("Let me ponder")?.isDim()).toBeTruthy();
  expect(ui.cellAt("fixed.")?.isBold()).toBeTruthy();
  expect(["- two", "+ 2", "const x", "'y'"].map((text) => ui.cellAt(text)?.getFgColor())).toEqual([1, 2, 5, 2]);
  expect(ui.raw()).not.toMatch(/\x1b\[[34]8;/);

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
    { args: ["--mode", "yolo", "--deny", "read(private.md)"] },
  );
  ui.work.writeHome({ "style.md": "Tabs are four wide." });
  ui.work.write({ "private.md": "Not for the model." });
  await ui.enter("start");
  await ui.see("● $ until");
  await ui.enter("use tabs");
  await ui.see("↳ use tabs");
  await ui.enter("as in @~/style.md, not @private.md");
  await ui.see("private.md is not attached");
  ui.work.write({ go: "" });
  await ui.see("Half a sent");
  expect(ui.model.requests[1].prompts.slice(1)).toEqual(["use tabs", expect.stringMatching(/^as in.*four wide/s)]);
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

test("a retry shows its reason and its wait, and the bell rings only once the user has been away", async () => {
  const busy = (response) => response.writeHead(429, { "retry-after": "300" }).end('{"error":{"message":"Slow down"}}');
  const last = held("At last.");
  const later = `const { now } = Date;
    Date.now = () => now() + (require("node:fs").existsSync("../later") ? 10_000 : 0);`;
  const ui = await session([{ raw: busy }, last.reply], preloading(later));
  await ui.enter("go");
  await ui.see(/Slow down[\s\S]*Retry 1 in \d+s/);
  ui.type(KEY.escape);
  await ui.see("─ Interrupted");
  await ui.enter("again");
  await eventually(() => ui.model.requests.length === 2);
  expect(ui.text()).not.toContain("Retry");
  expect(ui.raw()).not.toContain("\x07");

  if (IS_BINARY) return; // it takes no preloaded script, so its clock cannot be put forward
  ui.work.write({ "../later": "" });
  last.release();
  await eventually(() => ui.raw().includes("\x07"));
});

test("to-dos, a subagent, new errors, a fetch and a failed check are shown, also in a resumed session", async () => {
  const work = project({
    "check.sh": "echo fine; echo 'TypeError: the cause'; seq -f frame%g 20; exit 1",
    ".claude/commands/triage.md": "A long recipe for $1.",
  });
  const command = [process.execPath, join(import.meta.dirname, "../diagnostics/fake-server.mjs"), "push"];
  const languageServers = { notes: { command, extensions: [".txt"] } };
  work.writeHome({ ".config/zencode/config.jsonc": JSON.stringify({ languageServers }) });
  const ui = await session(
    [
      call("todo", { items: [{ text: "Look", status: "active" }] }),
      call("task", { prompt: "write the note" }),
      call("write_file", { path: "note.txt", content: "BAD\n" }),
      "It is written.",
      call("web_fetch", { url: "https://docs.invalid/page" }),
      `Triaged. ${"Filler. ".repeat(300)}`,
    ],
    { work, rows: 60, args: ["--trust"] },
  );
  expect(ui.screen()).toMatch(/% context$/);
  await ui.enter("/triage 12");
  await ui.see(/\? Fetch https:\/\/docs\.invalid\/page[\s\S]*Yes, always +network\(docs\.invalid\)/);
  ui.type(KEY.up, KEY.enter);
  await ui.see("─ Done");
  expect(ui.text()).toContain("✓ Plan: 0 of 1 done\n  ● Look\n");
  expect(ui.text()).toMatch(
    /✓ Write note\.txt · \+1\n +1 \+ BAD\n! New error after this edit:\n {2}note\.txt:1:1: BAD\n\n✓ Task: write the note · It is written\./,
  );
  await ui.turn("/verify sh check.sh");
  expect(ui.text()).toMatch(/✗ Check failed: sh check\.sh\n {2}│ TypeError: the cause\n[\s\S]*…\n {2}│ \[exit 1\]/);
  await ui.enter("!echo sum $((20 + 22))");
  await ui.see(/\nsum 42\n\n✓/);
  await ui.enter("/compact");
  await ui.see("Compacted");
  await ui.enter("/inspect");
  await ui.see(/\n {2}file:\S{80,}\.html\n/);
  await ui.kill("SIGTERM");

  const resumed = launch(work, { args: [...ui.model.args, "--continue"] });
  await resumed.see(
    /› \/triage 12\n[\s\S]*Triaged\.[\s\S]*─ Done[\s\S]*› \/verify\n\n✗ Check[\s\S]*› !echo sum[\s\S]* {2}│ sum 42\n/,
  );
  await resumed.see("% context");
  await resumed.enter("/rewind");
  await resumed.see("Go back to before");
  resumed.type("triage", KEY.enter);
  await resumed.see("Restore what?");
  resumed.type(KEY.down, KEY.enter);
  await resumed.until(() => resumed.caretLine() === "› /triage 12");
});

test("each attempt has a row while they run, and the receipt compares them", async () => {
  const finish = held("Made it.");
  const ui = await session(
    ({ results }) => (results.length > 0 ? finish.reply() : call("write_file", { path: "a.txt", content: "a\n" })),
    { args: ["--attempts", "2", "--verify", "test -f a.txt"], columns: 60 },
  );
  await ui.enter("make it");
  await ui.see(/● Attempt 1: write a\.txt\n● Attempt 2: write a\.txt\n/);
  expect(ui.screen()).not.toContain("steer");
  finish.release();
  await ui.see(/1 · openai-compatible\/mock · passed, applied[\s\S]*─ Done · 1 file changed \(a\.txt\) · check passed/);
});

// bench/terminal.ts runs all 2,000 turns. The binary takes no preloaded script.
test.skipIf(IS_BINARY)("the heap levels off over outputs of 50 KB, and on reopening", async () => {
  const weigh = `require("node:v8").setFlagsFromString("--expose-gc");
    const collect = require("node:vm").runInNewContext("gc");
    process.on("SIGUSR2", () => {
      collect();
      require("node:fs").appendFileSync("../heap", process.memoryUsage().heapUsed + "\\n");
    });`;
  const { work, env } = preloading(weigh);
  const big = `${"some words ".repeat(9)}\n`.repeat(500);
  work.write({ a: big, b: big, "../heap": "" });
  const reads = together(call("read_file", { path: "a" }), call("read_file", { path: "b" }));
  let turn = 0;
  const ui = await session(({ history }) => (history.at(-1).content === `Turn ${turn}` ? reads : `Did ${turn}.`), {
    work,
    env,
    args: ["--context-window", "100000"],
  });
  async function heapOf({ pid }) {
    const heaps = () => work.read("../heap").split("\n").slice(0, -1);
    const before = heaps().length;
    process.kill(pid, "SIGUSR2");
    return Number(await eventually(() => heaps()[before]));
  }
  async function runUntil(last: number) {
    while (turn < last) {
      // A key after Enter says at once that this is no paste.
      ui.type(`Turn ${++turn}`, KEY.enter, KEY.ctrl("e"));
      await ui.until(() => ui.screen().includes(`Did ${turn}.\n\n─ Done`));
    }
    return heapOf(ui);
  }
  const early = await runUntil(15);
  const read = 2 * (50 - 15) * big.length;
  expect((await runUntil(50)) - early).toBeLessThan(read / 2);
  await ui.kill("SIGTERM");
  const reopened = launch(work, { env, args: [...ui.model.args, "--continue"] });
  await reopened.see(/Did 50\.[\s\S]*% context/);
  expect((await heapOf(reopened)) - early).toBeLessThan(read / 2);
});
