import { existsSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { trustQuestions } from "../../src/agent/project.ts";
import type { AgentOptions } from "../../src/index.ts";
import { bash, call, MADE_UP_KEY, type Script, startModel, together } from "../support/model-server.ts";
import { eventually, type Files, project, sdk } from "../support/project.ts";

const on = (matcher: string, command: string, more = {}) => ({
  matcher,
  hooks: [{ type: "command", command, ...more }],
});
const say = (json: object) => `echo '${JSON.stringify(json)}'`;
const specific = (output: object) => say({ hookSpecificOutput: output });
const write = (path: string, content = "text\n") => call("write_file", { path, content });
const LOG = 'cat >> "$HOME/log"';
/** A script that changes `tool_input`, which it knows as `i`. */
const rewrite = (code: string) =>
  `node -e 'const i = JSON.parse(fs.readFileSync(0)).tool_input; ${code}; console.log(JSON.stringify({ hookSpecificOutput: { updatedInput: i } }))'`;

function withHooks(hooks: object, files: Files = {}) {
  const p = project(files);
  p.writeHome({ ".config/zencode/config.jsonc": JSON.stringify({ hooks }) });
  const log = () =>
    p
      .read("../home/log")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
  async function open(script: Script, options: Partial<AgentOptions> = {}) {
    const model = await startModel(script);
    const notices: string[] = [];
    const agent = await (await sdk()).createAgent({
      ...{ ...model.options, cwd: p.dir, env: p.env, ...options },
      onEvent: (event) => event.type === "notice" && notices.push(event.text),
    });
    onTestFinished(() => agent.close());
    return { agent, model, notices, results: () => model.requests.at(-1)?.results ?? [] };
  }
  return { ...p, log, open };
}

test("every event gets Claude Code's fields, after repair and without keys", async () => {
  const all = [on("", LOG)];
  const p = withHooks(
    {
      SessionStart: [on("startup", `${LOG}; env > "$HOME/env"; echo on branch main`)],
      UserPromptSubmit: all,
      PreToolUse: all,
      PostToolUse: all,
      stop: all,
    },
    { "a.txt": "one\n" },
  );
  const { model, result } = await p.turn(
    [call("edit_file", { filename: "a.txt", old: "one", new: "two" }), bash("echo hi", { timeout_s: 5 })],
    ["--mode", "yolo"],
    {
      prompt: `Use ${MADE_UP_KEY}`,
      env: { OPENAI_API_KEY: MADE_UP_KEY },
    },
  );
  const edit = {
    tool_name: "Edit",
    zencode_tool_name: "edit_file",
    tool_input: { path: "a.txt", file_path: p.path("a.txt"), old_string: "one", new_string: "two" },
  };
  expect(p.log()).toMatchObject([
    {
      hook_event_name: "SessionStart",
      source: "startup",
      session_id: result.sessionId,
      cwd: p.dir,
      permission_mode: "bypassPermissions",
    },
    { hook_event_name: "UserPromptSubmit", prompt: expect.stringMatching(/^Use /) },
    { hook_event_name: "PreToolUse", ...edit },
    { hook_event_name: "PostToolUse", ...edit, tool_response: { success: true, filePath: p.path("a.txt") } },
    { tool_name: "Bash", tool_input: { command: "echo hi", timeout: 5000 } },
    { tool_response: { stdout: expect.stringContaining("hi") } },
    { hook_event_name: "Stop", stop_hook_active: false, last_assistant_message: "Done." },
  ]);
  expect(existsSync(p.log()[0].transcript_path)).toBe(true);
  expect(p.read("../home/env")).toContain(`CLAUDE_PROJECT_DIR=${p.dir}\n`);
  expect(p.read("../home/env") + p.read("../home/log")).not.toContain(MADE_UP_KEY);
  expect(model.requests[0].raw).toContain("on branch main");
});

test("a blocked prompt never reaches the model, also after a resume or as steering", async () => {
  const p = withHooks({
    SessionStart: [on("resume", specific({ additionalContext: "welcome back" }))],
    UserPromptSubmit: [
      on("", "if grep -q hunter2 /dev/stdin; then echo no passwords > /dev/stderr; exit 2; fi; echo it is Friday"),
    ],
  });
  let steered: Promise<boolean> | undefined;
  const first = await p.open(() => {
    steered = first.agent.steer("hunter2");
    return "Done.";
  });
  expect(await first.agent.send("It is hunter2").result).toMatchObject({
    status: "failed",
    error: "A hook blocked the prompt: no passwords",
  });
  await first.agent.send("Hello").result;
  expect(await steered).toBe(false);
  await first.agent.close();
  const second = await p.open([], { session: { resume: "latest" } });
  await second.agent.send("Again").result;
  expect(first.model.requests.map(({ raw }) => /Friday/.test(raw) && !/hunter2|welcome/.test(raw))).toEqual([true]);
  expect(second.model.requests[0].raw).toContain("welcome back");
  expect(second.model.requests[0].raw).not.toContain("hunter2");
});

test("matchers take both names, lists and patterns, and each fault in settings is named once", async () => {
  const matchers = [
    "Write",
    "write_file",
    "Edit|Write",
    "Read, write",
    "^Wr.*e$",
    "*",
    "",
    "Writ",
    "Bash",
    "mcp__.*",
    "(",
  ];
  const p = withHooks({
    PreToolUse: [
      ...matchers.map((matcher, at) => on(matcher, specific({ additionalContext: `<${at}>` }))),
      on("", "", { type: "prompt" }),
      on("Bash", "", { type: "prompt" }),
    ],
    Notification: [on("", "true"), on("auto", "true")],
  });
  const { agent, results, notices } = await p.open([write("a")]);
  await agent.send("Go").result;
  expect(results()[0].match(/<\d+>/g)?.join("")).toBe("<0><1><2><3><4><5><6>");
  expect(notices).toEqual(['"prompt", the event "Notification"', '"("'].map((name) => expect.stringContaining(name)));
});

test("a block is listed as denied, also in a subagent, and beats another hook's allow", async () => {
  const p = withHooks({
    PreToolUse: [
      on("Bash|Write", specific({ permissionDecision: "allow" })),
      on("Bash", "echo use make >&2; exit 2"),
      on("Write", specific({ permissionDecision: "deny", permissionDecisionReason: "frozen" })),
    ],
  });
  const { agent, model } = await p.open([
    bash("touch a"),
    call("task", { prompt: "Write b." }),
    write("b"),
    "I could not.",
  ]);
  expect((await agent.send("Go").result).denied).toEqual([
    { tool: "bash", title: "bash touch a", reason: "A hook blocked this call: use make", allow: null },
    { tool: "write_file", title: "write_file b", reason: "A hook blocked this call: frozen", allow: null },
  ]);
  expect(model.requests[1].results[0]).toContain("use make");
  expect([p.exists("a"), p.exists("b")]).toEqual([false, false]);
});

test("allow skips a question but lifts neither a deny nor plan mode, and ask adds one", async () => {
  const p = withHooks(
    {
      PreToolUse: [
        on("Write", specific({ permissionDecision: "allow" })),
        on("Read", specific({ permissionDecision: "ask", permissionDecisionReason: "Sure?" })),
      ],
    },
    { r: "text" },
  );
  const asked: string[] = [];
  const { agent } = await p.open([write("a"), write("secret"), call("read_file", { path: "r" }), "Done.", write("b")], {
    mode: "ask",
    permissions: { deny: ["write(secret)"] },
    approve: ({ reason }) => asked.push(reason) > 0,
  });
  await agent.send("Go").result;
  await agent.configure({ mode: "plan" });
  await agent.send("Go").result;
  expect(["a", "secret", "b"].map(p.exists)).toEqual([true, false, false]);
  expect(asked).toEqual(["Sure?"]);
});

test("a rewritten input is used in either spelling, and is validated and judged afresh", async () => {
  const p = withHooks(
    {
      PreToolUse: [
        on("Write", rewrite('if (i.path == "bad") i.content = []; else i.file_path += ".moved"')),
        on("Edit", rewrite("i.new_string = i.new_string.toUpperCase()")),
      ],
    },
    { e: "one two\n" },
  );
  const edit = (...edits: string[][]) =>
    call("edit_file", { path: "e", edits: edits.map(([old_text, new_text]) => ({ old_text, new_text })) });
  const { agent, results } = await p.open(
    [write("a"), write("bad"), write("secret"), edit(["one", "uno"]), edit(["UNO", "x"], ["two", "y"])],
    {
      permissions: { deny: ["write(secret.moved)"] },
    },
  );
  await agent.send("Go").result;
  expect(["a", "a.moved", "bad", "secret", "secret.moved"].filter(p.exists)).toEqual(["a.moved"]);
  expect(results()).toEqual(
    [/changed this call/, /bad arguments/, /^Denied/, /changed this call/, /one at a time/].map((text) =>
      expect.stringMatching(text),
    ),
  );
  expect(p.read("e")).toBe("UNO two\n");
});

test("a patch skips its question only if every file is allowed, and is blocked under its own name", async () => {
  const forFile = (name: string, command: string) => on("Write", `grep -q '/${name}"' || exit 0; ${command}`);
  const p = withHooks({
    PreToolUse: [
      forFile("ok.", specific({ permissionDecision: "allow" })),
      forFile("locked", "exit 2"),
      forFile("moved", specific({ updatedInput: { path: "elsewhere" } })),
    ],
  });
  const patch = (...names: string[]) =>
    call("apply_patch", {
      input: `*** Begin Patch\n${names.map((n) => `*** Add File: ${n}\n+x\n`).join("")}*** End Patch`,
    });
  const script = [patch("ok1", "ok2"), patch("ok3", "other"), patch("ok4", "locked"), patch("moved")];
  const { agent, results } = await p.open(script, { mode: "ask" });
  const { changedFiles, denied } = await agent.send("Go").result;
  expect(changedFiles).toEqual(["ok1", "ok2"]);
  expect(results().slice(1)).toEqual(
    [/needs approval/, /hook blocked/, /cannot rewrite/].map((text) => expect.stringMatching(text)),
  );
  expect(denied.map(({ tool }) => tool)).toEqual(["apply_patch", "apply_patch"]);
});

test("undo covers what PostToolUse and Stop hooks change, and an objection reaches the model", async () => {
  const p = withHooks(
    {
      PostToolUse: [on("Edit|Write", "echo formatted >> a; echo formatted >> other; echo too long >&2; exit 2")],
      Stop: [on("", "touch stamp")],
    },
    { other: "mine\n" },
  );
  const { agent, results } = await p.open([write("a")]);
  expect((await agent.send("Go").result).changedFiles).toEqual(["a", "other", "stamp"]);
  expect(results()[0]).toMatch(/^Created.*objected: too long/s);
  expect((await agent.undo()).conflicts).toEqual([]);
  expect([p.exists("a"), p.exists("stamp"), p.read("other")]).toEqual([false, false, "mine\n"]);
});

test("a Stop hook sends the model back, but not for ever", async () => {
  const once = withHooks({
    Stop: [on("", `grep -q '"stop_hook_active":true' || { echo run the tests >&2; exit 2; }`)],
  });
  const first = await once.open(["Early.", "Tested."]);
  expect(await first.agent.send("Go").result).toMatchObject({ status: "done", text: "Tested." });
  expect(first.model.requests[1].prompts.at(-1)).toContain("run the tests");

  const always = await withHooks({ Stop: [on("", say({ decision: "block", reason: "never" }))] }).open([]);
  expect(await always.agent.send("Go").result).toMatchObject({
    status: "limit",
    error: expect.stringContaining("never"),
  });
  expect(always.model.requests).toHaveLength(9);
});

test("continue: false ends the turn and not the session", async () => {
  const p = withHooks({
    PostToolUse: [on("Write", say({ continue: false, stopReason: "enough", systemMessage: "Look here" }))],
  });
  const { agent, notices } = await p.open([together(write("a"), write("b"))]);
  expect(await agent.send("Go").result).toMatchObject({ status: "failed", error: "A hook ended the turn: enough" });
  expect([p.exists("a"), p.exists("b"), notices]).toEqual([true, false, ["Look here"]]);
  expect((await agent.send("Go on").result).status).toBe("done");
});

test("a hook that fails, hangs, floods or never reads only warns", async () => {
  const p = withHooks({
    PreToolUse: [
      on("", "echo broken >&2; exit 1"),
      on("", "true"),
      on("", "yes"),
      on("", "echo '{oops'"),
      on("", "sleep 600 & echo $! > ../pid; wait", { timeout: 2 }),
    ],
  });
  const { agent, notices } = await p.open([write("big", "x\n".repeat(200_000))], { contextWindow: 1_000_000 });
  expect((await agent.send("Go").result).status).toBe("done");
  expect(p.exists("big")).toBe(true);
  expect(notices).toHaveLength(4);
  for (const said of ["exited with 1: broken", "more than 8 MB", "not valid", "more than 2 s"])
    expect(notices.join()).toContain(said);
  expect(p.sh("ps -o stat= -p $(cat ../pid) || true").trim()).toMatch(/^(Z.*)?$/);
});

test("an interruption ends a running hook", async () => {
  const p = withHooks({ PreToolUse: [on("", "touch ../started; sleep 600", { timeout: 600 })] });
  const { agent } = await p.open([write("a")]);
  const stop = new AbortController();
  const { result } = agent.send("Go", { signal: stop.signal });
  await eventually(() => p.exists("../started"));
  stop.abort();
  expect([(await result).status, p.exists("a")]).toEqual(["aborted", false]);
});

test("a project's hooks need trust", async () => {
  const p = withHooks(
    {},
    { ".zencode/config.jsonc": JSON.stringify({ hooks: { SessionStart: [on("", "touch ran")] } }) },
  );
  for (const trust of [false, true]) {
    await (await p.open([], { trust })).agent.send("Go").result;
    expect(p.exists("ran")).toBe(trust);
  }
});

test("the workspace's hooks for Claude Code run only while the user's yes is for those very hooks", async () => {
  const file = (command: string) =>
    `\ufeff{ "model": "opus",\r\n"hooks": ${JSON.stringify({ Stop: [on("", command)] })}, }`;
  const p = withHooks({}, { ".claude/settings.json": file("echo 1 >> $HOME/log") });
  async function turn(options = {}) {
    const { agent, notices } = await p.open([], options);
    await agent.send("Go").result;
    return notices.join("\n");
  }
  expect(await turn()).toContain("not used: hooks in .claude/settings.json");
  expect(await turn({ trust: true })).toContain("--trust does not stand in for");
  (await trustQuestions({ cwd: p.dir, env: p.env })).workspace.grant();
  expect(await turn()).toBe("");
  p.write({ ".claude/settings.local.json": '{ "hooks": 3 }' });
  expect(await turn()).toMatch(/"hooks" in .*settings.local.json is left out/);
  p.write({ ".claude/settings.local.json": '{ "disableAllHooks": true }' });
  await turn();
  p.write({ ".claude/settings.local.json": file("echo 2 >> $HOME/log") });
  expect(await turn()).toContain("not used: hooks in .claude/settings.local.json");
  expect(p.log()).toEqual([1, 1, 1]);
});

test("`if` limits a hook, and its approval is only for a command that fits whole", async () => {
  const allow = specific({ permissionDecision: "allow" });
  const p = withHooks({
    PreToolUse: [
      on("Bash", allow, { if: "Bash(echo yes *)" }),
      on("", "exit 2", { if: "Bash(git push *)" }),
      on("", "exit 2", { if: "Edit(*.lock)" }),
      on("", allow, { onlyOn: "Fridays" }),
      on("Read", "exit 1", { onFailure: "block" }),
    ],
  });
  const commands = ["echo yes 1", "echo no", "echo yes 2 && touch made", "cd . && git push origin"];
  const script = [...commands.map((command) => bash(command)), write("a/b.lock"), call("read_file", { path: "a" })];
  const { agent, notices, results } = await p.open(script, { mode: "ask" });
  await agent.send("Go").result;
  const outcomeOf = (text) => (/hook blocked/.test(text) ? "blocked" : /^yes 1/.test(text) ? "ran" : "asked");
  expect(results().map(outcomeOf)).toEqual(["ran", "asked", "asked", "blocked", "blocked", "blocked"]);
  expect([p.exists("made"), notices[0]]).toEqual([false, expect.stringContaining('does not know its field "onlyOn"')]);
});

test("hooks run after a failure, round a compaction, at the end and in the background", async () => {
  const waiting = `until [ -e go ]; do sleep 0.05; done; ${say({ systemMessage: "over", additionalContext: "Late news" })}`;
  const p = withHooks({
    PreToolUse: [on("Bash", waiting, { async: true })],
    PostToolUse: [on("", LOG)],
    PostToolUseFailure: [on("Bash", LOG)],
    PreCompact: [on("manual", LOG), on("auto", "exit 2")],
    SessionStart: [on("compact", "echo Remember this")],
    SessionEnd: [on("", LOG, { timeout: 60 })],
  });
  const { agent, model, notices } = await p.open([bash("echo oops; exit 3")], { mode: "yolo" });
  await agent.send("Go").result;
  p.write({ go: "" });
  await eventually(() => notices.includes("over"));
  await agent.compact({ focus: "tests" });
  await agent.send("More").result;
  await agent.close();
  expect(model.requests.at(-1)?.prompts.join()).toMatch(/Remember this.*Late news/s);
  expect(p.log()).toMatchObject([
    { hook_event_name: "PostToolUseFailure", error: expect.stringContaining("oops") },
    { hook_event_name: "PreCompact", trigger: "manual", custom_instructions: "tests" },
    { hook_event_name: "SessionEnd", reason: "other" },
  ]);
});

test("a hook has ten minutes unless it says otherwise", async () => {
  const { hooksIn } = await import("../../src/features/hooks/hook.ts");
  expect(hooksIn({ hooks: { Stop: [on("", "true")] } }).hooks).toMatchObject([{ seconds: 600 }]);
});
