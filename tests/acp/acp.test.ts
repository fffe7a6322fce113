import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import fc from "fast-check";
import { expect, test } from "vitest";
import { shownFor } from "../../src/frontends/acp/content.ts";
import { patchOf } from "../../src/host/diff.ts";
import { fenced } from "../../src/util/escape.ts";
import { small } from "../mcp/servers.ts";
import { bash, call, MADE_UP_KEY, startModel, together } from "../support/model-server.ts";
import { eventually, project } from "../support/project.ts";
import { choose, editor, words } from "./editor.ts";

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const write = (path, content = "new\n") => call("write_file", { path, content });
const never = (_question, signal) =>
  new Promise((resolve) => signal.addEventListener("abort", () => resolve({ outcome: { outcome: "cancelled" } })));

test("a turn streams words, thoughts, calls, diffs, a plan and usage, and loading it shows the same", async () => {
  const work = project({ "a.txt": "one\ntwo\n", ".claude/commands/greet.md": "Greet $1." });
  const sameId = ({ calls }) => ({ calls: [{ ...calls[0], id: "call_0" }] });
  const model = await startModel([
    { reasoning: "Let me look.", ...sameId(call("read_file", { path: "a.txt" })) },
    sameId(call("edit_file", { path: "a.txt", edits: [{ old_text: "two", new_text: "2" }] })),
    together(write("b.txt"), call("todo", { items: [{ text: "Edit", status: "active" }] }), call("nonsense")),
    "It is all done now, and in several pieces.",
  ]);
  const zed = await editor(work, model.args);
  const { sessionId, modes } = await zed.open();
  expect(modes.currentModeId).toBe("auto");
  const { availableCommands } = await eventually(() => zed.updates("available_commands_update")[0]);
  expect(availableCommands.map(({ name }) => name)).toEqual(expect.arrayContaining(["undo", "compact", "greet"]));

  expect(await zed.prompt(sessionId, "Edit it.")).toEqual({ stopReason: "end_turn" });
  const calls = [
    { kind: "read", status: "completed", title: "read a.txt", locations: [{ path: work.path("a.txt") }] },
    { kind: "edit", content: [{ type: "diff", path: work.path("a.txt"), oldText: "one\ntwo\n", newText: "one\n2\n" }] },
    { kind: "edit", status: "completed", content: [{ oldText: null, newText: "new\n" }] },
    { kind: "think", status: "completed" },
    { kind: "other", status: "failed" },
  ];
  function expectTurn(shown) {
    expect(shown.text().replace(/[\d.]+s\n/, "1s\n")).toBe(
      "It is all done now, and in several pieces.\n\n```\n2 files changed (a.txt, b.txt) · no test was run · 1s\n```\n\n",
    );
    expect(shown.text("agent_thought_chunk")).toBe("Let me look.");
    expect(shown.calls()).toMatchObject(calls);
    expect(shown.updates("plan")).toMatchObject([{ entries: [{ content: "Edit", status: "in_progress" }] }]);
    expect(shown.updates("usage_update")[0].used).toBeGreaterThan(500);
  }
  expectTurn(zed);
  expect(zed.updates("agent_message_chunk").length).toBeGreaterThan(1);
  const { code, stdout } = await zed.quit();
  expect(code).toBe(0);
  for (const line of stdout.trimEnd().split("\n")) expect(JSON.parse(line).jsonrpc).toBe("2.0");

  const next = await editor(work, []); // the session knows its model
  const { sessions } = await next.request("session/list", { cwd: work.dir });
  expect(sessions).toMatchObject([{ sessionId, cwd: work.dir, title: "Edit it." }]);
  await next.request("session/load", { sessionId, cwd: work.dir, mcpServers: [] });
  expectTurn(next);
  expect(next.text("user_message_chunk")).toBe("Edit it.");

  await next.prompt(sessionId, "/undo");
  expect([work.read("a.txt"), work.exists("b.txt")]).toEqual(["one\ntwo\n", false]);
  expect(next.text()).toContain("Undid turn 1");
  await next.prompt(sessionId, "/greet Ada");
  expect(model.requests.at(-1).prompts.join()).toMatch(/Edit it\..*Greet Ada\./s);
  await next.prompt(sessionId, "/compact");
  expect(next.text()).toMatch(/compact/i);
});

test("questions show the diff, and take once, always and reject; the mode and the model can change", async () => {
  const work = project();
  const model = await startModel([write("a"), write("b"), write("c/1"), write("c/1", "2"), "Done.", write("d")]);
  const answers = ["once", "reject", "always"];
  const vendor = model.as("moonshot");
  const zed = await editor(work, vendor.args, { env: vendor.env, answer: () => choose(answers.shift()) });
  const { sessionId, configOptions } = await zed.open();
  await zed.request("session/set_mode", { sessionId, modeId: "ask" });
  await zed.prompt(sessionId, "Write.");
  expect(zed.questions).toHaveLength(3);
  const [{ toolCall, options }] = zed.questions;
  expect(options.map(({ kind }) => kind)).toEqual(["allow_once", "allow_always", "reject_once"]);
  expect(toolCall.toolCallId).toBe(zed.calls()[0].toolCallId);
  expect(toolCall.content[0]).toMatchObject({ type: "diff", path: work.path("a"), newText: "new\n" });
  expect([work.exists("a"), work.exists("b"), work.read("c/1")]).toEqual([true, false, "2"]);

  const { options: models, currentValue } = configOptions.find(({ id }) => id === "model");
  const other = models.find(({ value }) => value !== currentValue).value;
  await zed.request("session/set_config_option", { sessionId, configId: "model", value: other });
  const changed = await zed.request("session/set_config_option", { sessionId, configId: "mode", value: "plan" });
  expect(changed.configOptions.map((option) => option.currentValue)).toEqual(["plan", other]);
  await zed.prompt(sessionId, "More.");
  expect([`moonshot/${model.requests.at(-1).model}`, work.exists("d")]).toEqual([other, false]);
  expect((await zed.quit()).stdout).not.toContain(MADE_UP_KEY);
});

test("an editor gets the terminal's commands, and a choice is a form where it has them", async () => {
  const model = await startModel([]);
  const answer = ({ requestedSchema }) => {
    const plan = requestedSchema.properties.choice.oneOf.find(({ title }) => title.startsWith("plan"));
    return { action: "accept", content: { choice: plan.const } };
  };
  const [zed, bare] = await Promise.all([
    editor(project(), model.args, { answer, capabilities: { elicitation: { form: {} } } }),
    editor(project(), model.args),
  ]);
  const { sessionId } = await zed.open();
  for (const text of ["/mode", "/jobs", "/verify echo checked", "/cost of this", "/new"]) {
    expect(await zed.prompt(sessionId, text)).toEqual({ stopReason: "end_turn" });
  }
  expect(zed.text()).toMatch(/In plan mode.*no background jobs.*\/cost takes nothing.*no command \/new/s);
  expect(zed.updates("current_mode_update")).toMatchObject([{ currentModeId: "plan" }]);
  expect(zed.calls()).toMatchObject([{ title: "check: echo checked", status: "completed" }]);
  const { availableCommands } = zed.updates("available_commands_update").at(-1);
  expect(availableCommands).toContainEqual(expect.objectContaining({ name: "mode", input: { hint: "[name]" } }));

  await bare.prompt((await bare.open()).sessionId, "/mode");
  expect(bare.text()).toMatch(/yolo.*Put your choice after the command/s);
  expect([bare.updates("current_mode_update"), model.requests]).toEqual([[], []]);

  const paths = ["/tmp is full", "/usr/bin/x fails"];
  for (const text of paths) await zed.prompt(sessionId, text);
  for (const text of paths) expect(model.requests.at(-1).raw).toContain(text);
});

test("cancel withdraws a question or stops a reply, in that session alone", async () => {
  const [work, other] = [project(), project()];
  const model = await startModel(({ prompts }) => {
    if (prompts.at(-1).includes("Write")) return write("a");
    return prompts.at(-1).includes("Talk") ? { text: "Half of it", hang: true } : "Still here.";
  });
  const zed = await editor(work, [...model.args, "--mode", "ask"], { answer: never });
  const [first, second] = (await Promise.all([zed.open(), zed.open({ cwd: other.dir })])).map((s) => s.sessionId);
  const [asking, talking] = [zed.prompt(first, "Write."), zed.prompt(second, "Talk.")];
  await eventually(() => zed.questions.length > 0 && zed.text());

  await zed.cancel(second);
  expect(await talking).toEqual({ stopReason: "cancelled" });
  expect(zed.questions[0].signal.aborted).toBe(false);
  await zed.cancel(first);
  expect(await asking).toEqual({ stopReason: "cancelled" });
  expect(zed.questions[0].signal.aborted).toBe(true);
  expect([work.exists("a"), zed.calls()[0].status]).toEqual([false, "failed"]);
  expect(await zed.prompt(first, "Hello?")).toEqual({ stopReason: "end_turn" });
  expect([zed.text(undefined, first), zed.text(undefined, second)]).toEqual(["Still here.", "Half of it"]);
});

test("links, embedded text and images reach the model, and an image that would be refused does not", async () => {
  const work = project({ "my notes.txt": "on disk", "other.txt": "also on disk" });
  const model = await startModel([]);
  const zed = await editor(work, model.args, { capabilities: { session: { notices: {} } } });
  const { sessionId } = await zed.open();
  const uri = (name) => pathToFileURL(work.path(name)).href;
  await zed.prompt(sessionId, [
    ...words("Compare"),
    { type: "resource_link", name: "notes", uri: uri("my notes.txt") },
    ...words(" with "),
    { type: "resource", resource: { uri: `${uri("other.txt")}#L1:2`, text: "not yet saved" } },
    { type: "image", mimeType: "image/png", data: PNG },
    { type: "image", mimeType: "image/svg+xml", data: btoa("<svg/>") },
  ]);
  const [{ raw }] = model.requests;
  expect(raw).toContain(`Compare ${work.path("my notes.txt")} with ${work.path("other.txt")}#L1:2`);
  for (const part of ["on disk", "not yet saved", PNG]) expect(raw).toContain(part);
  expect(raw).not.toMatch(/also on disk|svg/);
  expect(zed.updates("notice")).toMatchObject([{ severity: "warning", title: expect.stringContaining("not a PNG") }]);
});

test("the editor's MCP servers are started with their environment, in a folder that is not trusted", async () => {
  const model = await startModel(({ toolNames, results }) =>
    toolNames.includes("mcp__theirs__env") && results.length === 0 ? call("mcp__theirs__env") : "Done.",
  );
  const zed = await editor(project(), model.args);
  const server = { name: "theirs", ...small(), env: [{ name: "FROM", value: "Zed" }] };
  const { sessionId } = await zed.open({ mcpServers: [server] });
  await eventually(() => zed.updates("available_commands_update").length > 0);
  // On a loaded machine, the first turn may stop waiting for the server.
  await eventually(() => zed.prompt(sessionId, "Look.").then(() => model.requests.at(-1).results.length));
  expect(model.requests.at(-1).results[0]).toContain('"FROM":"Zed"');
  expect((await zed.quit()).code).toBe(0);
});

test("a subagent's calls and the check are shown, and a check that still fails is not passed off as done", async () => {
  const work = project({ "a.txt": "one\n" });
  const sameId = ({ calls }) => ({ calls: [{ ...calls[0], id: "call_0" }] });
  const model = await startModel([
    sameId(call("task", { prompt: "Look.", read_only: true })),
    sameId(call("read_file", { path: "a.txt" })),
    "A private report.",
  ]);
  const zed = await editor(work, [...model.args, "--mode", "yolo", "--verify", "echo broken; false"]);
  await zed.prompt((await zed.open()).sessionId, "Go.");
  const showing = (text) => [{ content: { text: expect.stringContaining(text) } }];
  expect(zed.calls().slice(0, 3)).toMatchObject([
    { status: "completed", content: showing("A private report.") },
    { kind: "read", status: "completed", content: showing("one") },
    { title: "check: echo broken; false", status: "failed", content: showing("broken") },
  ]);
  expect(zed.text()).toMatch(/Not done: the check still fails: echo broken; false\ncheck failed · /);
  expect(zed.text()).not.toContain("private report");
});

test("each failure says what is wrong, and the server goes on", async () => {
  const work = project({ ".zencode/config.jsonc": '{ "mode": "yolo" }' });
  const zed = await editor(work, ["--max-steps", "1"]);
  const refusal = (code, text) => ({ code, message: expect.stringContaining(text) });
  const authenticate = () => zed.request("authenticate", { methodId: zed.hello.authMethods[0].id });
  await expect(zed.open()).rejects.toMatchObject(refusal(-32000, "GEMINI_API_KEY"));
  await expect(authenticate()).rejects.toMatchObject(refusal(-32000, "paste a key"));

  const model = await startModel([{ raw: (response) => response.writeHead(400).end("Not today") }, call("list_files")]);
  work.writeHome({ ".config/zencode/config.jsonc": JSON.stringify(model.options) });
  await authenticate();
  zed.child.stdin.write("not JSON\n");
  await expect(zed.open({ cwd: "work" })).rejects.toMatchObject(refusal(-32602, "absolute"));
  await expect(zed.open({ cwd: work.path("gone") })).rejects.toMatchObject(refusal(-32603, "does not exist"));
  const load = zed.request("session/load", { sessionId: "latest", cwd: work.dir, mcpServers: [] });
  await expect(load).rejects.toMatchObject(refusal(-32002, "not found"));

  const { sessionId } = await zed.open();
  const badMode = zed.request("session/set_mode", { sessionId, modeId: "wild" });
  await expect(badMode).rejects.toMatchObject(refusal(-32602, "plan, ask"));
  await expect(zed.prompt(sessionId, " ")).rejects.toMatchObject(refusal(-32602, "empty"));
  await expect(zed.prompt(sessionId, "Go.")).rejects.toMatchObject(refusal(-32603, "Not today"));
  expect(await zed.prompt(sessionId, "Go.")).toEqual({ stopReason: "max_turn_requests" });
  expect(zed.text()).toMatch(/zencode trust.*Stopped/s);
  await zed.request("session/close", { sessionId });
  await expect(zed.prompt(sessionId, "Go.")).rejects.toMatchObject(refusal(-32002, "not found"));
  await zed.request("session/resume", { sessionId, cwd: work.dir });
  expect(await zed.prompt(sessionId, "Go.")).toEqual({ stopReason: "end_turn" });
});

test.each([
  ["the end of stdin", (child) => child.stdin.end(), 0],
  ["SIGTERM", (child) => child.kill("SIGTERM"), 143],
])("%s ends a running command, whose output was shown, and closes the turn", async (_name, end, status) => {
  const work = project();
  const model = await startModel([bash("echo $$ > pid; echo sta''rted; exec sleep 600")]);
  const zed = await editor(work, [...model.args, "--mode", "yolo"]);
  const { sessionId } = await zed.open();
  zed.prompt(sessionId, "Wait.").catch(() => {});
  await eventually(() => JSON.stringify(zed.calls()).includes("started"));
  expect(zed.calls()).toMatchObject([{ kind: "execute", status: "in_progress" }]);
  end(zed.child);
  expect(await zed.done).toMatchObject({ code: status, stderr: "" });
  expect(() => process.kill(Number(work.read("pid")), 0)).toThrow();
  const log = work.sh(`find ~/.local/share -name '${sessionId}*.jsonl'`).trim();
  expect(readFileSync(log, "utf8")).toContain('"status":"aborted"');
});

test("putting each diff's new text in place of its old gives the new file, and a fence holds any text", () => {
  const line = fc.constantFrom("", "a", "@@ -1 +1 @@", "--- x", "\\ No newline", "```", "````", "b\r", "+c");
  const edits = fc.array(fc.tuple(line, fc.option(line, { freq: 2 }), fc.nat(5)), { minLength: 1, maxLength: 40 });
  const property = fc.property(edits, fc.boolean(), (rows, ended) => {
    const before = rows.map(([old], at) => `${old} ${at};`).join("\n");
    const changed = rows.flatMap(([old, fresh, luck], at) => (luck > 0 ? `${old} ${at};` : (fresh ?? [])));
    const after = changed.join("\n") + (ended ? "\n" : "");
    const { content } = shownFor({ type: "diff", path: "f", patch: patchOf("f", before, after).patch }, "/");
    expect(content.reduce((text, { oldText, newText }) => text.replace(oldText, () => newText), before)).toBe(after);
    expect(after).not.toContain(fenced(after).split("\n")[0]);
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});
