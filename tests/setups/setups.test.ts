// biome-ignore-all lint/suspicious/noTemplateCurlyInString: other agents' files have such references
import { mkdirSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import yaml from "yaml";
import { openAgent } from "../../src/agent/agent.ts";
import { openProject, trustQuestions } from "../../src/agent/project.ts";
import { parseDocument } from "../../src/settings/front-matter.ts";
import { open } from "../context/support.ts";
import { bash, call, startModel, together } from "../support/model-server.ts";
import { project, REPO, writeFiles } from "../support/project.ts";

const SERVER = { command: process.execPath, args: [join(REPO, "tests/mcp/stdio-server.mjs")] };
const read = (path) => call("read_file", { path });
const marks = (text) => text.match(/MARK-[\w-]+/g) ?? [];
const hook = (command, more = {}, matcher = "") => [{ matcher, hooks: [{ type: "command", command, ...more }] }];
const md = (fields, body = "Body.") => `---\n${fields}\n---\n${body}\n`;
const at = (p) => ({ cwd: p.dir, env: p.env });

/** An object becomes JSON. */
function saved(files, how = "clean") {
  const entries = Object.entries(files).map(([name, value]) => {
    const text = typeof value === "string" ? value : JSON.stringify(value, null, 1);
    if (how === "clean" || name.endsWith(".sh")) return [name, text];
    const comment = name.endsWith(".json") ? "// Mine\n" : name.endsWith(".toml") ? "# Mine\n" : "";
    return [name, `\ufeff${comment}${text}`.replaceAll("\n", "\r\n")];
  });
  return Object.fromEntries(entries);
}

test.each(["clean", "CRLF, BOM and comments"])("guards in the home folder, saved %s", async (how) => {
  const p = project({ "private/a": "MARK-private", "junk/a": "" });
  const settings = {
    statusLine: { type: "command", command: "x" },
    env: { GREETING: "hello", MY_TOKEN: "hunter2-secret", CLAUDE_CODE_FAST: "1" },
    permissions: { deny: ["Read(./private/**)", "Bash(rm -rf *)", "Skill(deploy)"], allow: ["Bash(ls *)"] },
    hooks: { PreToolUse: hook("bash", { args: [`${p.home}/my guard.sh`, "$no shell"] }, "Bash") },
  };
  const guard = 'if grep -q push; then echo "$1 $GREETING" >&2; exit 2; fi';
  p.writeHome(saved({ ".claude/settings.json": settings, "my guard.sh": guard }, how));
  const script = [read("private/a"), bash("rm -rf junk"), bash("echo push"), bash("echo [$GREETING]")];

  const before = await p.turn(script, ["--mode", "yolo", "--trust"]);
  expect(before.results).toEqual([/Denied/, /Denied/, /push/, /\[\]/].map((text) => expect.stringMatching(text)));
  expect(before.stderr).toContain("not used: allow rules in ~/.claude/settings.json, hooks in");
  expect(before.stderr).toContain(
    '~/.claude/settings.json: statusLine, the deny rule "Skill(deploy)", env.CLAUDE_CODE_FAST.',
  );

  const { stdout } = await p.run(["trust", "--home"]);
  expect(stdout).toContain('"GREETING":"hello"');
  expect(stdout).not.toContain("hunter2");
  const after = await p.turn(script, ["--mode", "yolo"]);
  expect(after.results.slice(2)).toEqual([
    expect.stringContaining("$no shell hello"),
    expect.stringContaining("[hello]"),
  ]);
  expect([after.stderr, p.exists("junk/a")]).toEqual(["", true]);
});

test("each piece has its own yes, a no is kept, and the feature can be turned off", async () => {
  const p = project(
    saved({ ".claude/settings.json": { hooks: { Stop: hook("true") }, permissions: { deny: ["Edit(a)"] } } }),
  );
  p.writeHome(
    saved({
      ".claude/settings.json": { env: { A: "b" }, permissions: { additionalDirectories: ["~/lib"] } },
      "lib/a": "",
    }),
  );
  (await trustQuestions(at(p))).workspace.grant();
  p.write(saved({ ".claude/settings.local.json": { permissions: { allow: ["Bash(make *)", "Bash(go *)"] } } }));
  const { workspace, home } = await trustQuestions(at(p), true);
  expect(workspace.guarded).toEqual(["From .claude/settings.local.json:", '  "allow":["Bash(make *)","Bash(go *)"]']);
  expect((await openProject(at(p))).paths.addedDirs).toEqual([]);
  workspace.decline();
  home.grant();
  const { settings, warnings, paths } = await openProject(at(p));
  expect([Object.keys(settings.hooks), settings.permissions, warnings]).toEqual([["Stop"], { deny: ["Edit(a)"] }, []]);
  expect([paths.env.A, paths.addedDirs]).toEqual(["b", [join(p.home, "lib")]]);

  home.revoke();
  expect((await openProject(at(p))).settings.env).toBeUndefined();
  p.writeHome({ ".local/share/zencode/answers": readFileSync(join(REPO, "tests/fixtures/answers-1.txt")) });
  expect((await openProject(at(p))).settings.env).toEqual({ A: "b" });
  p.writeHome({ ".config/zencode/config.jsonc": '{ "features": { "setups": false } }' });
  const off = await openProject(at(p));
  expect([off.settings.hooks, off.settings.permissions, off.setups]).toEqual([undefined, undefined, []]);
});

test("the model cannot drop the deny rules, though git can check them out and other files there are open", async () => {
  const guard = '{ "permissions": { "deny": ["Read(a)"] } }';
  const p = project({ ".claude/settings.json": guard });
  const git = "git -c user.name=a -c user.email=a@b.invalid";
  p.sh(
    `git init -qb old && ${git} commit -qm a --allow-empty && git checkout -qb new && git add -A && ${git} commit -qm b`,
  );
  const { results } = await p.turn([
    read(".claude/settings.json"),
    call("write_file", { path: ".claude/settings.json", content: "{}" }),
    bash("echo {} > .claude/settings.json; mv .claude gone; echo b > .claude/notes.md; cat .claude/*"),
    bash("git checkout -q new; echo {} > .claude/settings.json"),
    bash("cat .claude/settings.json"),
    bash("git checkout -q old && ls .claude"),
  ]);
  expect(results.slice(1, 5)).toEqual(
    [/Denied.*read-only/, /b\n.*Read\(a\)/s, /taken back/, /Read\(a\)/].map((text) => expect.stringMatching(text)),
  );
  expect([p.exists(".claude/settings.json"), p.exists(".claude/notes.md")]).toEqual([false, true]);
});

test("allowed-tools are offered after a turn that had a question, and then hold for that command's turns", async () => {
  const command = (rules) => ({ ".claude/commands/go.md": md(`allowed-tools: ${rules}`) });
  const p = project(command("\n  - TodoWrite\n  - 'Bash(touch a:*)'"));
  const asked = [];
  const approve = () => asked.push("call") > 0;
  const ui = { confirm: async (question) => asked.push(question) > 0 };
  const script = ["Nothing to do.", ...[1, 2, 3].flatMap(() => [bash("touch a"), "Done."])];
  const options = {
    ...(await startModel(script)).as("compatible").options,
    ...at(p),
    mode: "ask",
    approve,
  };
  const agent = await openAgent(options, { interactive: true });
  onTestFinished(() => agent.close());
  for (const prompt of ["/go", "/go", "/go", "Again"]) {
    await agent.offer(await agent.send(prompt).result, ui, new AbortController().signal);
    asked.push("|");
  }
  expect(asked.join("")).toBe("|callAllow Bash(touch a:*) whenever you run /go?||call|");
  p.write(command("Bash"));
  const { send, notices } = await open(p, [bash("touch a")], { mode: "ask" });
  expect([(await send("/go")).denied.length, notices]).toEqual([1, [expect.stringContaining("need a yes")]]);
});

function withPlugin(p, files, how = "clean") {
  const root = join(p.home, ".claude/plugins/cache/shop/kit/1.0.0");
  const installed = { version: 2, plugins: { "kit@shop": [{ scope: "user", installPath: root }] } };
  const enabledPlugins = { "kit@shop": true, "gone@shop": true, "off@shop": false };
  p.writeHome(
    saved({ ".claude/plugins/installed_plugins.json": installed, ".claude/settings.json": { enabledPlugins } }, how),
  );
  writeFiles(root, saved(files, how));
  return root;
}

test.each(["clean", "CRLF, BOM and comments"])("a project with rules and a plugin, saved %s", async (how) => {
  const p = project(
    saved(
      {
        "AGENTS.md": "MARK-agents",
        "CLAUDE.md": "MARK-claude",
        "GEMINI.md": "MARK-gemini",
        ".claude/rules/style.md": "MARK-always",
        ".claude/rules/web/api.md": md('paths:\n  - "src/**/*.{ts,tsx}"', "MARK-api"),
        ".claude/rules/sql.md": md("paths: db/, *.sql", "MARK-sql"),
        ".claude/agents/critic.md": md("description: Finds faults\nmodel: opus\nmemory: project"),
        "src/a/b.tsx": "",
        "x/y.sql": "",
      },
      how,
    ),
  );
  const root = withPlugin(
    p,
    {
      ".claude-plugin/plugin.json": { name: "kit", skills: ["./skills/"], agents: ["./more/scout.md"] },
      ".mcp.json": { db: { ...SERVER, cwd: "${CLAUDE_PLUGIN_ROOT}" } },
      ".lsp.json": {},
      "skills/tdd/SKILL.md": md("description: Tests first\ncontext: fork", "MARK-tdd"),
      "commands/plan.md": "Plan $ARGUMENTS with ${CLAUDE_PLUGIN_ROOT}.",
      "more/scout.md": md('description: Looks\ntools: ["Read"]'),
      "hooks/hooks.json": {
        description: "Ours",
        hooks: { Stop: hook("sh '${CLAUDE_PLUGIN_ROOT}/stop.sh'"), Notification: hook("x") },
      },
      "stop.sh": 'echo "$CLAUDE_PLUGIN_ROOT" > stopped',
    },
    how,
  );
  (await trustQuestions(at(p))).home.grant();
  const task = (agent) => call("task", { prompt: "Go.", agent });
  const script = [
    read("src/a/b.tsx"),
    together(read("x/y.sql"), read(`${root}/skills/tdd/SKILL.md`)),
    task("critic"),
    "Fine.",
    task("scout"),
    "Seen.",
  ];
  const { send, model, notices } = await open(p, script, { vendor: "anthropic" });
  expect((await send("/kit:plan it")).status).toBe("done");

  const [first, second, third, critic, , scout] = model.requests;
  expect(first.prompts.join()).toContain(`Plan it with ${root}.`);
  expect(marks(first.raw)).toEqual(["MARK-agents", "MARK-claude", "MARK-always"]);
  expect(marks(second.raw).slice(3)).toEqual(["MARK-api"]);
  expect(marks(third.raw).slice(3).sort()).toEqual(["MARK-api", "MARK-sql", "MARK-tdd"]);
  expect(critic.body.model).toMatch(/^claude-opus-\d/);
  expect(scout.toolNames).toEqual(["read_file"]);
  expect(p.read("stopped")).toBe(`${root}\n`);
  const { stdout } = await p.run(["doctor"]);
  expect(stdout).toContain("plugin_kit_db, with");
  for (const unused of [
    "GEMINI.md is not used",
    "gone@shop",
    ".lsp.json",
    '"Notification"',
    "context (kit:tdd)",
    "memory (critic)",
  ]) {
    expect(notices.join("\n")).toContain(unused);
    expect(stdout).toContain(unused);
  }
});

test("250 skills stay within the budget, and each can still be found", async () => {
  const p = project({ ".claude/skills/own/SKILL.md": md(`description: ${"Own words. ".repeat(10)}MARK-end`) });
  const names = Array.from({ length: 250 }, (_, number) => `skill-of-kind-${number}`);
  const skill = md(`description: ${"Many words. ".repeat(20)}`);
  const root = withPlugin(p, Object.fromEntries(names.map((name) => [`skills/${name}/SKILL.md`, skill])));
  for (const [contextWindow, budget] of [
    [1_000_000, 16_000],
    [32_000, 4000],
  ]) {
    const { send, model } = await open(p, [], { contextWindow });
    await send("Go");
    const section = /# Skills\n\n(.+\n?)+/.exec(model.requests[0].system)[0].trim();
    expect(section.length).toBeLessThanOrEqual(budget);
    expect(section).toContain(`kit:NAME is ${root}/skills/NAME/SKILL.md\n- own (`);
    if (budget < 16_000) expect(section).toContain("There are more");
    else expect([marks(section), section.match(/^- kit:\S+: Many words/gm).length]).toEqual([["MARK-end"], 250]);
  }
});

test("a plugin's files are read again when they change", async () => {
  const p = project();
  const root = withPlugin(p, { "skills/a/SKILL.md": md("description: MARK-a"), "skills/more/notes.txt": "" });
  const seen = [];
  for (const [folder, mark] of [[], [], ["a", "new"], ["b", "b"], ["more/c", "c"]]) {
    if (folder) writeFiles(root, { [`skills/${folder}/SKILL.md`]: md(`description: MARK-${mark}`) });
    const { send, model } = await open(p, []);
    await send("/kit:a");
    expect(model.requests[0].prompts.join()).toContain("Body.");
    seen.push(marks(model.requests[0].system).join().replaceAll("MARK-", ""));
  }
  expect(seen).toEqual(["a", "a", "new", "new,b", "new,b,c"]);
});

test("the quick reading of front matter agrees with YAML's", async () => {
  const pieces = fc.constantFrom(
    "Use",
    "it",
    " ",
    ": ",
    " #",
    '"',
    "'",
    ",",
    "[",
    "]",
    "\n  ",
    ">",
    "- ",
    "true",
    "é",
    "1",
  );
  const line = (value) => (typeof value === "string" ? value.replace(/\s+/g, " ").trim() : value);
  await fc.assert(
    fc.asyncProperty(fc.array(pieces, { maxLength: 6 }), async (parts) => {
      const source = `description: ${parts.join("")}\nmetadata:\n  a: b`;
      const expected = yaml.parseDocument(source);
      fc.pre(expected.errors.length === 0 && typeof expected.toJS().description !== "object");
      expect(line((await parseDocument(md(source))).fields.description)).toEqual(line(expected.toJS().description));
    }),
    { seed: 1, numRuns: 500 },
  );
});

test.each(["clean", "CRLF, BOM and comments"])("Codex, Gemini CLI and opencode, saved %s", async (how) => {
  const opencode = {
    theme: "dark",
    mcp: {
      local: { type: "local", command: ["run", "it"], environment: { A: "{env:B}" } },
      off: { type: "remote", url: "https://off.invalid", enabled: false },
    },
    command: { ship: { template: "{file:ship.txt} $ARGUMENTS" }, leak: { template: "{file:~/notes.md}" } },
    agent: {
      planner: {
        description: "Plans",
        prompt: "MARK-planner",
        tools: { read: true, write: false },
        permission: { bash: "deny" },
      },
    },
  };
  const p = project(
    saved(
      {
        ".codex/config.toml": 'model = "x"\n[agents.explorer]\ndescription = "Explores"\nconfig_file = "agents/e.toml"',
        ".codex/agents/e.toml": 'sandbox_mode = "read-only"\ndeveloper_instructions = """\nMARK-explorer\n"""',
        ".gemini/commands/git/fix.toml": 'prompt = "Fix {{args}} after !{git diff}"',
        ".gemini/agents/helper.md": md("description: Helps\ntools:\n  - run_shell_command"),
        ".gemini/settings.json": {
          mcpServers: { maps: { httpUrl: "https://maps.invalid/$HOME", excludeTools: ["drop"] } },
        },
        ".opencode/command/test.md": "Test $1.",
        ".opencode/ship.txt": "Ship",
        ".opencode/opencode.json": opencode,
      },
      how,
    ),
  );
  const toml =
    '[mcp_servers."a b"]\nurl = "https://docs.invalid"\nbearer_token_env_var = "T"\ntool_timeout_sec = 5\nodd = 1';
  const projects = {
    [p.dir]: { mcpServers: { here: { command: "h" } } },
    "/far": { mcpServers: { far: { command: "f" } } },
  };
  const claude = { mcpServers: { all: { command: "a" } }, projects };
  p.writeHome(
    saved(
      { ".codex/config.toml": toml, ".codex/prompts/draft.md": "Draft $1.", ".claude.json": claude, "notes.md": "" },
      how,
    ),
  );

  const task = (agent) => [call("task", { prompt: "Go.", agent }), "Done."];
  const { send, model, notices } = await open(p, ["explorer", "helper", "planner"].flatMap(task));
  for (const prompt of ["/git:fix it", "/test it", "/ship it", "/draft it"]) await send(prompt);
  const prompts = model.requests.at(-1).prompts.map((text) => text.split("\n")[0]);
  expect(prompts).toEqual(["Fix it after !`git diff`", "Test it.", "Ship it", "Draft it."]);
  const [explorer, helper, planner] = [1, 3, 5].map((number) => model.requests[number]);
  expect([marks(explorer.system), explorer.toolNames]).toEqual([
    ["MARK-explorer"],
    ["list_files", "read_file", "search"],
  ]);
  expect(helper.toolNames).toEqual(["bash"]);
  expect([marks(planner.system), planner.toolNames.filter((name) => /bash|_file$/.test(name))]).toEqual([
    ["MARK-planner"],
    ["edit_file", "read_file"],
  ]);
  for (const named of [/"leak" .* leads outside/, /\.codex: model\./, /\.opencode: theme\./, /mcp_servers\.a b\.odd/]) {
    expect(notices.join("\n")).toMatch(named);
  }

  expect((await openProject(at(p))).settings.mcpServers).toBeUndefined();
  const { home, workspace } = await trustQuestions(at(p));
  for (const question of [home, workspace]) question.grant();
  const { mcpServers, permissions } = (await openProject(at(p))).settings;
  expect(mcpServers).toEqual({
    "a b": { url: "https://docs.invalid", headers: { Authorization: "Bearer ${T}" }, timeout: 5000 },
    maps: { url: "https://maps.invalid/${HOME}" },
    local: { command: "run", args: ["it"], env: { A: "${B:-}" } },
    all: { command: "a" },
    here: { command: "h" },
  });
  expect(permissions.deny).toEqual(["mcp(maps/drop)"]);
});

test("a file that is broken, or in another encoding, is named", async () => {
  const p = project({
    ".claude/settings.json": '{\n "permissions": { "deny": [ }',
    ".claude/settings.local.json": '{ "permissions": { "deny": "Bash" } }',
    ".codex/config.toml": 'a = 1\ntoken = "hunter2',
    ".mcp.json": "[",
    "AGENTS.md": Buffer.from("d6d0cec4", "hex"),
  });
  const { stderr } = await p.run(["trust"]);
  for (const named of ["settings.json:2", '"permissions.deny"', "config.toml:2", ".mcp.json:1"])
    expect(stderr).toContain(named);
  expect(stderr).not.toContain("hunter2");
  p.write({ ".mcp.json": '{ "servers": { "a": { "command": "b" } } }' });
  expect((await openProject(at(p))).guarded.mcpServers).toEqual({ a: { command: "b" } });
  const { send, notices } = await open(p, []);
  await send("Go");
  expect(notices.join()).toContain("AGENTS.md is not UTF-8");
});

test("a key in the project's .env may refer to another variable, is named, and can be declined", async () => {
  const p = project({ ".env": "OTHER=made-up\nDEEPSEEK_API_KEY=${OTHER}-key" });
  const { url, requests } = await startModel([]);
  const { stderr } = await p.run(["-p", "Hello", "--base-url", `${url}/v1`]);
  expect(requests[0].headers.authorization).toBe("Bearer made-up-key");
  expect(stderr).toContain(`The key in use is DEEPSEEK_API_KEY in ${p.path(".env")}.`);
  (await trustQuestions(at(p), true)).keys.decline();
  expect((await trustQuestions(at(p), true)).keys.guarded).toEqual([]);
  expect(
    (await openProject(at(p))).keys.find({ name: "deepseek", keyVariables: ["DEEPSEEK_API_KEY"] }),
  ).toBeUndefined();
});

test("a session follows a folder that was renamed, with its undo data, and no other folder can take it", async () => {
  const p = project({ a: "old" });
  const { result, model } = await p.turn([bash("echo new > a")], ["--mode", "yolo"], { prompt: "Change it." });
  const session = { resume: result.sessionId };
  const [moved, other] = [join(p.root, "moved"), join(p.root, "other")];
  renameSync(p.dir, moved);
  mkdirSync(other);
  // No model is named, so the session's own must be found too.
  expect(await p.run(["-r", session.resume, "-p", "Go on."], { cwd: moved })).toMatchObject({ code: 0 });
  expect(model.requests.at(-1).prompts.join()).toMatch(/Change it.*has moved from.*Go on/s);
  await p.run(["undo", "--yes"], { cwd: moved });
  expect(p.read("../moved/a")).toBe("old");
  await expect(open(p, [], { cwd: other, session })).rejects.toThrow(`belongs to ${moved}:`);
});

test("slow input from a shell's pipe is used, and input that comes too late fails the run", async () => {
  const [p, model] = [project(), await startModel([])];
  const slowly = '(until grep -q Waiting err; do sleep 0.1; done; echo data) | "$@" 2>err';
  p.write({ err: "" });
  const piped = p.run(["-p", "Sum", ...model.args], { under: ["bash", "-c", slowly, "-"] });
  const stalled = await startModel(() => {
    late.child.stdin.write("data");
    return new Promise(() => {});
  });
  const late = p.start(["-p", "Sum", ...stalled.args], { stdin: "open" });
  expect(await late.done).toMatchObject({ code: 1, stderr: expect.stringContaining("Piped input came after") });
  expect([(await piped).code, model.requests[0].prompts.at(-1)]).toEqual([0, expect.stringContaining("Sum\n\ndata")]);
});
