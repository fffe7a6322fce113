import { expect, test } from "vitest";
import { isPlan } from "../../src/frontends/tui/plan.ts";
import { editor } from "../acp/editor.ts";
import { call, startModel } from "../support/model-server.ts";
import { project } from "../support/project.ts";
import { KEY } from "../support/terminal.ts";
import { session } from "../tui/session.ts";

const ask = (question, options?) => call("ask_user", { question, options });
const DATABASES = ["Postgres", "SQLite"];
const SKIPPED = expect.stringContaining("gave no answer");
const answered = (text) => `The user answered: ${text}`;

test("line mode takes a number, any other words, or nothing", async () => {
  const claudes = {
    questions: [{ question: "Style?", header: "x", options: [{ label: "Tabs", description: "wide" }] }],
  };
  const model = await startModel([
    ...[ask("Which \x1b[31mone?", DATABASES), ask("Port?", DATABASES), ask("Name?"), call("AskUserQuestion", claudes)],
    ...[ask(" "), ask("Many?", [..."abcdefghijk"]), ask("After the input has ended?")],
  ]);
  const { stdout } = await project().run(["--plain", ...model.args], { stdin: "Go.\n2\r\n5432\n\n1\n" });
  expect(stdout).toContain("one?\n  1. Postgres\n  2. SQLite\n  A number, your own answer");
  expect(stdout).not.toContain("\x1b");
  expect(model.requests.at(-1).results).toEqual([
    ...[answered("SQLite"), answered("5432"), SKIPPED, answered("Tabs: wide")],
    ...[expect.stringContaining("is empty"), expect.stringContaining("at most 10"), SKIPPED],
  ]);
});

test("the terminal takes a choice or a message, and Esc stops the turn", async () => {
  const long = `${"A long option. ".repeat(12)}Its end.`;
  const script = [ask("First?", DATABASES), ask("Second?", [long]), ask("Third?"), ask("Fourth?", DATABASES)];
  const ui = await session(script);
  await ui.enter("go");
  await ui.see(/\? First\?\s+1\. Postgres\s+2\. SQLite\s+3\. Skip/);
  ui.type(KEY.down, KEY.down, KEY.enter);
  await ui.see(/Its\s+end\.[\s\S]*\? Second\?/);
  await ui.enter("neither, use files");
  await ui.see("? Third?");
  ui.type(KEY.up, KEY.enter);
  await ui.see("? Fourth?");
  ui.type(KEY.escape);
  await ui.see("─ Interrupted");
  const { results, prompts } = ui.model.requests.at(-1);
  expect([results, prompts]).toEqual([[answered("SQLite"), answered("neither, use files"), SKIPPED], ["go"]]);
});

test("an editor is asked with a form, and the tool is offered only where someone can answer", async () => {
  const model = await startModel([ask("Which?", DATABASES), ask("Name?"), ask("Sure?")]);
  const forms = [];
  const replies = [{ choice: "SQLite" }, { answer: "Ada" }].map((content) => ({ action: "accept", content }));
  const answer = (form) => replies[forms.push(form) - 1] ?? { action: "decline" };
  const zed = await editor(project(), model.args, { answer, capabilities: { elicitation: { form: {} } } });
  await zed.prompt((await zed.open()).sessionId, "Go.");
  expect(model.requests.at(-1).results).toEqual([answered("SQLite"), answered("Ada"), SKIPPED]);
  expect(forms[0].message).toBe("Which?");
  expect(forms[0].requestedSchema.properties.choice.oneOf.map(({ title }) => title)).toEqual(DATABASES);
  expect(model.requests[0].toolNames).toContain("ask_user");

  const bare = await editor(project(), model.args);
  await bare.prompt((await bare.open()).sessionId, "Go.");
  expect(model.requests.at(-1).toolNames).not.toContain("ask_user");
  expect((await project().turn([])).model.requests[0].toolNames).not.toContain("ask_user");
});

test.each([
  ["Add a cache.", "# Plan\n1. Add it.\n\nShall I go on?", true],
  ["Can you add a cache?", "**Implementation plan**\n1. Add it.", true],
  ["Add a cache.", "1. Add it:\n```js\nconst a = b ?\n c : d\n```\n2. Test it.", true],
  ["Add a cache.", "Which store do you want?\n1. Redis\n2. Memory", false],
  ["Add a cache.", "**Before I plan, which store?**\n1. Redis\n2. Memory", false],
  ["Add a cache.", "Where should it live? (I would say in memory.)", false],
  ["加一个缓存", "你想用哪种存储？", false],
  ["What does main.ts do?", "It starts the server.", false],
  ["Explain main.ts.", "It starts the server:\n- on port 80", false],
  ["Add a cache.", "", false],
])("after %j, whether %j is a plan to approve: %s", (prompt, reply, expected) => {
  expect(isPlan(prompt, reply)).toBe(expected);
});

test("plan mode offers to carry out a plan, and not a question", async () => {
  const ui = await session(["Which store do you want?", "# Plan\n1. Add Redis."], { args: ["--mode", "plan"] });
  await ui.turn("add a cache");
  expect(ui.lastPrompt()).toContain('"# Plan"');
  ui.type("redis");
  await ui.draftIs("› redis");
  expect(ui.text()).not.toContain("Carry out");
  ui.type(KEY.enter);
  await ui.see(/Add Redis[\s\S]*Carry out this plan\?/);
});
