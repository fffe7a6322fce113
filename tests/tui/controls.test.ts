import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { likelyMeant } from "../../src/util/words.ts";
import { sessionsDir } from "../sessions/support.ts";
import { bash, startModel } from "../support/model-server.ts";
import { project, REPO } from "../support/project.ts";
import { KEY } from "../support/terminal.ts";
import { held, launch, session } from "./session.ts";

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

test("the transcript has the whole command and the first error, and Ctrl+O has all of a burst", async () => {
  const error = `TypeError: ${"it went wrong ".repeat(8)}at the very end`;
  const script = `echo start\nseq -f before%g 20\nprintf '%s\\n' "$(cat error)"\nseq -f after%g 4000\nexit 1`;
  const long = `: ${"word ".repeat(30)}last-word`;
  const ui = await session([bash(long), bash(script)], { args: ["--mode", "yolo"], work: project({ error }) });
  await ui.turn("go");
  expect(ui.text()).toMatch(/last-word\n {2}exit 0/);
  expect(ui.text()).toContain(`✗ $ ${script.replaceAll("\n", "\n    ")}\n  exit 1`);
  expect(ui.text()).toMatch(
    /… 21 more lines.*\n {2}│ TypeError.*\n {2}│ .*at the very end\n( {2}│ after\d\n){7} {2}… 3989 more.*\n( {2}│ after\d+\n){4}\n/,
  );
  ui.type(KEY.ctrl("o"));
  const all = Array.from({ length: 4000 }, (_, n) => `  after${n + 1}\n`).join("");
  await ui.see(`  ${error}\n${all}`);
  expect(ui.text()).toContain("    exit 1\n  start\n  before1\n");
});

test("Up takes back a waiting message, /copy and Ctrl+V use the clipboard, or say what they lack", async () => {
  const work = project();
  const board = join(work.home, "board");
  work.writeHome({
    "bin/xclip": `#!/bin/sh\ncase "$*" in *-out) /bin/cat ${board};; *) /bin/cat > ${board};; esac\n`,
    ".config/zencode/config.jsonc": '{"providers":{"openai-compatible":{"models":{"mock":{"images":true}}}}}',
  });
  const first = held(bash("true"));
  const env = { PATH: join(work.home, "bin"), DISPLAY: ":made-up" };
  const ui = await session([first.reply, "It is **done**."], { work, env, args: ["--mode", "yolo"] });
  await ui.enter("start");
  for (const message of ["use tabs", "drop the table"]) await ui.enter(message);
  await ui.see("↳ drop the table");
  ui.type(KEY.up);
  await ui.draftIs("› drop the table");
  ui.type(KEY.ctrl("u"), KEY.up);
  await ui.draftIs("› use tabs");
  await ui.enter(", not spaces");
  first.release();
  await ui.see("─ Done");
  expect(ui.model.requests[1].prompts).toEqual(["start", "use tabs, not spaces"]);

  ui.type(KEY.ctrl("v"));
  await ui.see(/no clipboard program[\s\S]*install\s+wl-clipboard/);
  await ui.enter("/copy");
  await ui.see(/No clipboard program[\s\S]*install wl-clipboard/);
  expect(ui.raw()).toContain(`\x1b]52;c;${btoa("It is **done**.")}\x07`);

  chmodSync(join(work.home, "bin/xclip"), 0o755);
  await ui.enter("/copy");
  await ui.see("Copied the last reply.");
  expect(readFileSync(board, "utf8")).toBe("It is **done**.");
  ui.type(KEY.ctrl("v"));
  await ui.see("The clipboard holds no image");
  writeFileSync(board, Buffer.from(PNG, "base64"));
  ui.type(KEY.ctrl("v"));
  await ui.draftIs("› [Image 1: 70 bytes]");
  ui.type(KEY.backspace, KEY.backspace, KEY.ctrl("v"));
  await ui.draftIs("› [Image 2: 70 bytes]");
  await ui.turn("what is this?");
  expect(ui.model.requests[2].raw.split(`data:image/png;base64,${PNG}`)).toHaveLength(2);
});

test("a session has a name and a status, and --resume and -c go on with its model and address", async () => {
  const work = project();
  const other = await work.turn(["Pears."], ["--append-system-prompt", "Speak like a pirate."], { prompt: "pears" });
  expect(other.model.requests[0].system).toMatch(/\n\nSpeak like a pirate\.$/);

  const ui = await session(["Apples."], { work, args: ["--mode", "yolo"] });
  await ui.turn("apples");
  await ui.enter("/nmae");
  await ui.see("Did you mean /name?");
  await ui.enter('/name "Fruit bowl"');
  await ui.enter("/status");
  await ui.see(/Session +Fruit bowl · \w+ · 1 turn\n[\s\S]*Sandbox +off/);
  expect(ui.text()).toContain(`openai-compatible/mock · ${ui.model.url}/v1`);
  ui.type(KEY.ctrl("d"));
  await ui.exited;

  const picker = launch(work, { args: ["--resume"] });
  await picker.see(/Resume a session[\s\S]*▸ Fruit bowl/);
  picker.type("pea", KEY.enter);
  await picker.see(/› pears[\s\S]*auto · mock/);
  await picker.enter("more");
  await picker.see("Done.");
  await picker.kill();
  expect([other.model.requests.length, ui.model.requests.length]).toEqual([2, 1]);

  expect((await work.run(["-r", "fruit BOWL", "-p", "again"])).code).toBe(0);
  expect((await work.run(["-c", "-p", "once more"])).code).toBe(0);
  expect(ui.model.requests.at(-1)?.prompts).toEqual(expect.arrayContaining(["apples", "again", "once more"]));

  const moved = await startModel([]);
  const stored = readFileSync(join(REPO, "tests/fixtures/session-details-1.json"), "utf8");
  writeFileSync(join(sessionsDir(work), other.result.sessionId, "details.json"), stored.replace("$URL", moved.url));
  await work.run(["-r", "login bug", "-p", "hello"]);
  expect(moved.requests.map(({ model }) => model)).toEqual(["kept"]);
});

test.each([
  [["--resmue", "x"], "Did you mean --resume?"],
  [["--append"], "Did you mean --append-system-prompt?"],
  [["sesions"], "Did you mean zencode sessions?"],
  [["-p", "hi", "--resume"], "zencode sessions lists them"],
])("zencode %j says what to type", async (args, advice) => {
  expect(await project().run(args)).toMatchObject({ code: 2, stderr: expect.stringContaining(advice) });
});

test("a slip is one letter more, less, changed or swapped, and an ordinary word is none", () => {
  const meant = (word: string) => likelyMeant(word, ["models", "mode", "trust", "undo"], 1);
  expect(["modes", "MODE", "trsut", "unod", "und", "undi"].map(meant).join()).toBe("models,mode,trust,undo,undo,undo");
  expect(["test", "hello", "", "x".repeat(100_000)].map(meant).filter(Boolean)).toEqual([]);
});
