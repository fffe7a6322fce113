import { Validator } from "@cfworker/json-schema";
import fc from "fast-check";
import { expect, test } from "vitest";
import { readArguments } from "../../src/kernel/arguments.ts";
import { small } from "../mcp/servers.ts";
import { call, together } from "../support/model-server.ts";
import { project } from "../support/project.ts";
import { edit, list, read, search, write } from "./calls.ts";

const matching = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern));

test("a real name in a glob is found, whatever characters it has", async () => {
  const names = "(shop) [id] [...slug] [[...all]] [post-id] (.)photo @modal +page !first {{name}} {a,b} a|b $x c++ a\\b"
    .split(" ")
    .concat("Copy (2)", 'say "hi"', "@(x)");
  const files = Object.fromEntries(names.map((name) => [`${name}/cart/page.tsx`, "needle\n"]));
  const work = project({ ...files, "shop/cart/page.tsx": "needle\n", "pages/[post-id].vue": "" });
  const { results } = await work.turn([
    together(
      ...names.map((name) => list({ glob: `${name}/**` })),
      search("needle", { glob: "**/(shop)/**/*.{ts,tsx}" }),
      list({ glob: "{(shop),[...slug]}/*/*.tsx" }),
      ...["[post-id].*", "\\(shop\\)/**", "@(shop|none)/**", "(shop)/cart/[o-q]age.tsx"].map((glob) => list({ glob })),
    ),
  ]);
  expect(results).toEqual([
    ...names.map((name) => `${name}/cart/page.tsx`),
    "(shop)/cart/page.tsx:1:needle",
    "(shop)/cart/page.tsx\n[...slug]/cart/page.tsx",
    ...["pages/[post-id].vue", "(shop)/cart/page.tsx", "shop/cart/page.tsx", "(shop)/cart/page.tsx"],
  ]);
});

test("a name that looks the same opens the one file that it can mean, under that file's rules", async () => {
  const work = project({
    "cafe\u0301/Shot 9.41\u202fAM.txt": "one\n",
    "it’s\u200b.md": "two\n",
    "a\u00a0b": "",
    "a\u2009b": "",
    "vault\u00a01": "classified\n",
  });
  const { results } = await work.turn(
    [
      together(read("café/Shot 9.41 AM.txt"), edit("it's.md", "two", "2"), write("café/new", "3")),
      together(list({ glob: "café/* AM.txt" }), read("a b"), read("vault 1")),
    ],
    ["--deny", "read(vault\u00a01)"],
  );
  expect(results).toEqual(matching(/^one/, /^Edited/, /^Created/, /AM.txt$/, /a\\u00a0b or a\\u2009b/, /^Denied/));
  expect([work.read("it’s\u200b.md"), work.read("cafe\u0301/new")]).toEqual(["2\n", "3"]);
});

test("a value in the wrong JSON type is repaired where there is one reading", async () => {
  const work = project({ f: "a 1\nb\n" });
  const { results } = await work.turn([
    together(
      ...[write("a.json", { port: 1 }), write("b.json", ["x"]), write("c.py", ["a", "b"]), write(7, 8)],
      call("edit_file", { path: ["f"], edits: '[{"old_text": 1, "new_text": 2, "replace_all": "True"}]' }),
      call("read_file", JSON.stringify('{"path": "f", "limit": "1"}')),
      call("write_file", '{"path": "version", "content": 1.10}'),
      write({ name: "g" }, "x"),
    ),
  ]);
  expect([JSON.parse(work.read("a.json")), JSON.parse(work.read("b.json"))]).toEqual([{ port: 1 }, ["x"]]);
  expect([work.read("c.py"), work.read("7")]).toEqual(["a\nb\n", "8"]);
  expect(results.slice(5)).toEqual(matching(/^a 2\n\n\[/, /bad arguments/, /bad arguments/));
});

const kind = (name, value) => ({ type: "object", properties: { kind: { const: name }, value }, required: ["kind"] });
const SCHEMA = {
  type: "object",
  $defs: { Node: { type: "object", properties: { n: { type: "integer" }, next: { $ref: "#/$defs/Node" } } } },
  properties: {
    count: { anyOf: [{ type: "integer" }, { type: "null" }] },
    either: { type: ["string", "integer"] },
    node: { allOf: [{ $ref: "#/$defs/Node" }] },
    flags: { type: "object", additionalProperties: { type: "boolean" } },
    ids: { type: "array", items: { type: "number" } },
    tagged: { oneOf: [kind("text", { type: "string" }), kind("number", { type: "number" })] },
  },
};

test("an MCP tool's arguments are repaired at any depth", async () => {
  const mcpServers = { s: small({ tools: [{ name: "echo", description: "Echoes.", inputSchema: SCHEMA }] }) };
  const work = project();
  work.writeHome({ ".config/zencode/config.jsonc": JSON.stringify({ mcpServers }) });
  const sent = {
    ...{ count: "5", either: "5", node: '{"next": {"next": "{\\"n\\": \\"3\\"}", "n": null}}', flags: { on: "true" } },
    ...{ ids: "2.5", tagged: { kind: "number", value: "1" }, extra: "7" },
  };
  const calls = together(call("MCP__s__Echo", sent), call("mcp__s__echo", { count: "12345678901234567890" }));
  const { results } = await work.turn([calls], ["--allow", "mcp(s/*)"]);
  expect(JSON.parse(results[0].replace("echo got ", ""))).toEqual({
    ...{ count: 5, either: "5", node: { next: { next: { n: 3 } } }, flags: { on: true } },
    ...{ ids: [2.5], tagged: { kind: "number", value: 1 }, extra: "7" },
  });
  expect(results[1]).toMatch(/bad arguments/);
});

test("arguments that fit their schema are never changed", () => {
  const leaf = fc.constantFrom("5", "true", "", "[1]", "{}", "text", "number", 5, 2.5, true, null);
  const key = fc.constantFrom("n", "next", "kind", "value", "other");
  const value = fc.oneof(leaf, fc.array(leaf, { maxLength: 2 }), fc.dictionary(key, leaf, { maxKeys: 3 }));
  const names = fc.constantFrom(...Object.keys(SCHEMA.properties), "extra");
  const validator = new Validator(structuredClone(SCHEMA), "2020-12");
  const inputs = fc.sample(fc.dictionary(names, value, { minKeys: 1, maxKeys: 2 }), { seed: 7, numRuns: 3000 });
  const valid = inputs.map((input) => JSON.stringify(input)).filter((raw) => validator.validate(JSON.parse(raw)).valid);
  expect(valid.length).toBeGreaterThan(300);
  for (const raw of valid) expect(JSON.stringify(readArguments({ parameters: SCHEMA }, raw).input)).toBe(raw);
});

test("other agents' tools work by their own names and arguments", async () => {
  const work = project({ "sub dir/f": "one\ntwo\ntwo\n" });
  const cases = [
    [call("Bash", { command: "echo claude", description: "Say it", timeout: 5000 }), /^claude$/],
    [call("shell", { command: ["bash", "-lc", "cat f | wc -l"], workdir: "sub dir" }), /^\s*3$/],
    [call("functions.shell", { command: ["printf", "%s|", "a b", "$HOME"] }), /^a b\|\$HOME\|$/],
    [call("exec_command", { cmd: "echo codex", yield_time_ms: 1000, sandbox_permissions: "use_default" }), /^codex$/],
    [call("run_shell_command", { command: "ls", dir_path: "sub dir", is_background: false }), /^f$/],
    [call("Read", { file_path: "sub dir/f", limit: 1 }), /^one\n\n/],
    [
      call("replace", { file_path: "sub dir/f", old_string: "two", new_string: "2", expected_replacements: 2 }),
      /2 occ/,
    ],
    [call("edit", { filePath: "sub dir/f", oldString: "one", newString: "1" }), /^Edited/],
    [call("WRITE_FILE", { filePath: "g", content: "x" }), /^Created g/],
    [call("Glob", { pattern: "**/f" }), /^sub dir\/f$/],
    [call("Grep", { pattern: "1", glob: "*.py, *f" }), /^sub dir\/f:1:1$/],
    [call("read_file<|channel|>commentary", { path: "g", limit: "null" }), /^x$/],
    [call("read_file", { name: "read_file", arguments: { path: "g" } }), /^x$/],
    [call("list_directory", { dir_path: "sub dir" }), /^sub dir\/f$/],
    [call("update_plan", { explanation: "So", plan: [{ step: "Go", status: "in_progress" }] }), /^\[>\] Go$/],
    [call("write_todos", { todos: [{ description: "Go", status: "completed" }] }), /^\[x\] Go$/],
    [call("Bash", { command: "sleep 600", run_in_background: true }), /Job 1 is running/],
    [call("KillShell", { shell_id: "1" }), /Job 1 was stopped/],
  ] as const;
  const { results } = await work.turn([together(...cases.map(([reply]) => reply))], ["--mode", "yolo"]);
  expect(results.map((text) => text.replace("\n[exit status 0]", ""))).toEqual(
    matching(...cases.map(([, answer]) => answer)),
  );
});

test("rules and hooks see the real tool", async () => {
  const work = project({ keep: "" });
  const hooks = { PreToolUse: [{ matcher: "write_file", hooks: [{ type: "command", command: "exit 2" }] }] };
  work.writeHome({ ".config/zencode/config.jsonc": JSON.stringify({ hooks }) });
  const script = [call("shell", { command: ["rm", "keep"] }), call("create_file", { filePath: "new", content: "" })];
  const { result } = await work.turn(script, ["--deny", "bash(rm *)"]);
  expect(result.denied.map(({ tool }) => tool)).toEqual(["bash", "write_file"]);
  expect([work.exists("keep"), work.exists("new")]).toEqual([true, false]);
});

test("search gives context or only names, and no argument is dropped silently", async () => {
  const work = project({ a: "1\nNeedle\n3\n4\n5\nneedle.\n", b: "needle\n" });
  const { results } = await work.turn([
    together(
      ...[search("Needle", { context: 1 }), search("needle", { files_only: true })],
      call("Grep", { pattern: "NEEDLE", path: "a", "-i": true, "-A": 1, "-n": true, output_mode: "content" }),
      ...["files_with_matches", "count"].map((output_mode) => search("(?i)needle", { output_mode })),
      ...[search("e.", { literal: true }), search("3", { multiline: true, type: "js" })],
      call("bash", { command: "touch made", env: { A: "1" } }),
      edit("b", "needle", "x", { dry_run: true }),
    ),
  ]);
  expect(results).toEqual([
    ...["a-1-1\na:2:Needle\na-3-3", "a\nb", "a-1-1\na:2:Needle\na-3-3\na-5-5\na:6:needle.", "a\nb", "a:2\nb:1"],
    "a:6:needle.",
    ...matching(/^a:3:3\s+\[.*multiline, type/, /cannot use env/, /cannot use dry_run/),
  ]);
  expect([work.exists("made"), work.read("b")]).toEqual([false, "needle\n"]);
});
