import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, project } from "../support/project.ts";
import { KEY } from "../support/terminal.ts";
import { session } from "./session.ts";

const { ctrl } = KEY;

test("readline keys, several lines, wide characters and $EDITOR", async () => {
  const work = project({ "edit.sh": 'echo Editing; read word; printf " and $word\\r\\n" >> "$1"' });
  const ui = await session([], { work, env: { EDITOR: "sh edit.sh" } });
  ui.type("one two three", ctrl("w"), ctrl("a"), ctrl("y"), " ", "\x1bf", ctrl("k"));
  await ui.draftIs("› three one");
  ui.type(ctrl("_"));
  await ui.draftIs("› three one two");
  ui.type(ctrl("e"), ctrl("u"), "a👩‍👩‍👧é好", KEY.left, KEY.left, KEY.backspace, KEY.right, KEY.right);
  await ui.draftIs("› aé好");
  expect(ui.caretColumn()).toBe(2 + 4);
  ui.type("\x1b\r", "second", KEY.up, "!");
  await ui.draftIs("› aé好!");

  ui.type(ctrl("g"));
  await ui.see("Editing");
  await ui.gone("% context");
  ui.type("more\r");
  await ui.draftIs("  second and more");
  ui.type(KEY.enter);
  await ui.see("─ Done");
  expect(ui.lastPrompt()).toBe("aé好!\nsecond and more");
});

test("a paste is one unsent draft, with marks or without, and however long", async () => {
  const ui = await session([], { args: ["--context-window", "100000000"] });
  // Each is one write. Where the cuts fall depends on time, so parts.test.ts tries them with a clock of its own.
  for (const paste of ["a\rb\rc", KEY.paste("a\rb\rc")]) {
    ui.type(paste);
    await ui.until(() => ui.screen().includes("› a\n  b\n  c\n"));
    ui.type(ctrl("c"));
    await ui.gone("› a");
  }
  ui.type(KEY.up);
  await ui.see("› a\n  b\n  c\n");
  expect(ui.model.requests).toEqual([]);

  const big = `${"x".repeat(99)}\n`.repeat(100_000);
  ui.type(ctrl("c"), "see ", KEY.paste(big), " ok");
  await ui.draftIs("› see [Paste 1: 100000 lines] ok");
  ui.type(KEY.enter);
  await eventually(() => ui.model.requests.length);
  expect(ui.lastPrompt() === `see ${big} ok`).toBe(true);
});

test("history is private, outlasts the run, can be searched, and never holds a key", async () => {
  const key = `sk-${"made-up".repeat(5)}`;
  const token = `ghp_${"madeup".repeat(5)}`;
  const first = await session([]);
  await first.turn("find the needle");
  await first.turn("something else");
  for (const secret of [key, token]) {
    const sent = first.model.requests.length;
    first.type("use ", KEY.paste(secret));
    await first.draftIs(`› use ${"•".repeat(secret.length)}`);
    first.type(KEY.enter);
    await eventually(() => first.model.requests.length > sent);
  }
  await first.enter("/quit");
  expect(await first.exited).toBe(0);
  expect(first.raw()).not.toContain(key);
  expect(first.raw()).not.toContain(token);
  const projects = join(first.work.home, ".local/share/zencode/projects");
  const file = join(projects, readdirSync(projects)[0], "prompts.jsonl");
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(readFileSync(file, "utf8")).toBe(
    readFileSync(join(import.meta.dirname, "../fixtures/prompts-1.jsonl"), "utf8"),
  );

  const ui = await session([], { work: first.work });
  ui.type("unsent", KEY.up, KEY.up);
  await ui.draftIs("› something else");
  ui.type(KEY.down, KEY.down);
  await ui.draftIs("› unsent");
  ui.type(ctrl("r"), "NEED");
  await ui.see("▸ find the needle");
  expect(ui.screen()).not.toContain("›");
  ui.type(KEY.enter);
  await ui.draftIs("› find the needle");
});

test("@ completes and attaches, / completes, and ! runs a command", async () => {
  const work = project({ "src/shopping cart.ts": "the cart's contents", "src/other.ts": "" });
  const ui = await session([], { work });
  ui.type("explain @shcart");
  await ui.see("▸ src/shopping cart.ts");
  ui.type(KEY.tab);
  await ui.draftIs('› explain @"src/shopping cart.ts"');
  await ui.turn("and @nothing");
  expect(ui.model.requests[0].raw).toContain("the cart's contents");

  ui.type("/cos");
  await ui.see(/▸ \/cost +Show/);
  ui.type(KEY.enter);
  await ui.see(/Output +10 tokens/);
  await ui.enter("/nonsense");
  await ui.see("There is no command /nonsense");

  await ui.enter("!echo sum $((20 + 22)); exit 3");
  await ui.see(/\nsum 42\n\n✗ .* exit 3 · [\d.]+s\n\n/);
  await ui.turn("/usr/bin/env is a prompt");
  expect(ui.model.requests).toHaveLength(2);
  expect(ui.model.requests[1].raw).toContain("sum 42");
});
