import { expect, test } from "vitest";
import { bash, call, together } from "../support/model-server.ts";
import { project } from "../support/project.ts";
import { open } from "./support.ts";

const read = (path) => call("read_file", { path });
const marks = (text) => text.match(/MARK-[\w-]+/g) ?? [];

test("the user's own come first, then the root's down to the workspace, with imports", async () => {
  const p = project({
    ".git/HEAD": "ref: refs/heads/main\n",
    "AGENTS.md": "\ufeffMARK-root\r\nSee @docs/style.md. Not `@docs/code.md`, nor @types/node.\r\n",
    "CLAUDE.md": "@AGENTS.md MARK-beside",
    "CLAUDE.local.md": "MARK-local",
    "apps/AGENTS.md": "MARK-apps",
    "docs/style.md": "MARK-style @../AGENTS.md",
    "docs/code.md": "MARK-code",
    "apps/claude.md": "MARK-apps",
    "apps/web/GEMINI.md": "MARK-web",
    "apps/other/AGENTS.md": "MARK-other",
  });
  p.writeHome({ ".claude/CLAUDE.md": "MARK-own", "codex/AGENTS.md": "MARK-codex" });
  const { model, stderr } = await p.turn([], ["-C", "apps/web"], { env: { CODEX_HOME: `${p.home}/codex` } });
  expect(marks(model.requests[0].system)).toEqual([
    "MARK-codex",
    "MARK-own",
    "MARK-root",
    "MARK-style",
    "MARK-beside",
    "MARK-local",
    "MARK-apps",
    "MARK-web",
  ]);
  expect(model.requests[0].system).not.toMatch(/[\r\ufeff]/);
  expect(stderr).toBe("");
});

test("a repository cannot import or link its way to other files, and is told so", async () => {
  const p = project({
    "AGENTS.md": "@../home/notes.md @~/notes.md @.env @link.md @denied.md @big.md",
    ".env": "A=MARK-env",
    "denied.md": "MARK-denied",
    "big.md": "MARK-big ".repeat(40_000),
    "sub/a": "",
  });
  p.writeHome({ "notes.md": "MARK-outside" });
  p.sh("ln -s ~/notes.md link.md; ln -s ~/notes.md sub/AGENTS.md");
  const { model, stderr } = await p.turn([read("sub/a")], ["--deny", "read(denied.md)"]);
  expect(marks(model.requests[1].raw)).toEqual([]);
  for (const cause of [
    "link.md are left out: it leads outside",
    "may hold secrets",
    "a rule keeps it",
    "larger than 256 kB",
  ])
    expect(stderr).toContain(cause);
});

test("a subfolder's file joins once, when it is first touched, and is not repeated on resume", async () => {
  const p = project({ "api/AGENTS.md": "MARK-api", "api/v1/a": "a", "api/v1/b": "b", "web/AGENTS.md": "MARK-web" });
  const first = await p.turn([together(read("api/v1/a"), read("api/v1/b")), read("api/v1/a")]);
  expect(first.model.requests.map(({ raw }) => marks(raw))).toEqual([[], ["MARK-api"], ["MARK-api"]]);
  const second = await p.turn([read("api/v1/b")], ["-c"]);
  expect(marks(second.model.requests[1].raw)).toEqual(["MARK-api"]);
});

test("instructions that changed are appended on resume, so the cached prefix holds", async () => {
  const p = project({ "AGENTS.md": "MARK-old" });
  const first = await p.turn([]);
  p.write({ "AGENTS.md": "MARK-new" });
  await p.turn([], ["-c"]);
  const [request] = (await p.turn([], ["-c"])).model.requests;
  expect(request.system).toBe(first.model.requests[0].system);
  expect(marks(request.raw)).toEqual(["MARK-old", "MARK-new"]);
});

test("a write, a command or an attachment is a first touch too", async () => {
  const folders = ["written", "entered", "my docs", "attached", "other"];
  const p = project(Object.fromEntries(folders.map((name) => [`${name}/CLAUDE.md`, `MARK-${name}`])));
  p.write({ "attached/a": "a", "my docs/a": "a" });
  const script = [
    call("write_file", { path: "written/new/a", content: "" }),
    bash('cat "my docs/a";cd entered&&echo other-thing'),
  ];
  const { send, model } = await open(p, script, { mode: "yolo" });
  await send("Go", { attachments: ["attached/a"] });
  expect(model.requests.map(({ raw }) => marks(raw).join(" "))).toEqual([
    "MARK-attached",
    "MARK-attached MARK-written",
    "MARK-attached MARK-written MARK-my MARK-entered",
  ]);
});

test("instructions that were shortened, or changed back, are told again, and unchanged ones are not", async () => {
  const p = project({ ".agents/skills/s/SKILL.md": "---\ndescription: MARK-skill\n---\n" });
  const long = "MARK-a\n\n# More\nMARK-b";
  const seen = [];
  let session: object | undefined;
  for (const text of [long, long, "MARK-a", long, long]) {
    p.write({ "AGENTS.md": text });
    const { agent, send, model } = await open(p, [], { session });
    session = { resume: (await send("Go")).sessionId };
    await agent.close();
    seen.push(marks(model.requests[0].prompts.join()).join(" "));
  }
  expect(seen).toEqual(["", "", "MARK-a", "MARK-a MARK-a MARK-b", "MARK-a MARK-a MARK-b"]);
});

test("one field that is not valid YAML leaves the others as they are", async () => {
  const skill = (fields) => `---\nargument-hint: [file] [line]\n${fields}\n---\nBody`;
  const p = project({
    ".claude/skills/a/SKILL.md": skill("description:\u00a0>\n\u00a0 Folded\n  text"),
    ".claude/skills/b/SKILL.md": skill('description: "Quoted: text"'),
    ".claude/skills/c/SKILL.md": skill("description: It's for this: one\n  and two\nallowed-tools: *"),
  });
  const { send, model, notices } = await open(p, []);
  await send("Go");
  expect(notices).toEqual([]);
  expect(model.requests[0].system.match(/(?<=SKILL.md\): ).*/g)).toEqual([
    "Folded text",
    "Quoted: text",
    "It's for this: one and two",
  ]);
});

test("a command takes numbered arguments, and leaves its shell commands to the model", async () => {
  const p = project({
    ".claude/commands/a.md": "$ARGUMENTS[1] $ARGUMENTS[0]",
    ".claude/commands/b.md": "Now: !`touch ran`",
  });
  const { send, model } = await open(p, []);
  await send("/a one two");
  await send("/b");
  expect(model.requests[1].prompts).toEqual([
    "two one",
    expect.stringMatching(/^Now: !`touch ran`\n\n.*Run them first/),
  ]);
  expect(p.exists("ran")).toBe(false);
});

test("a skill's body loads on use, also from home, and one bad file is named and skipped", async () => {
  const p = project({
    ".claude/skills/deploy/SKILL.md":
      "\ufeff---\r\nname: deploy\r\ndescription: Use when: MARK-deploy\r\n---\r\nMARK-deploy-body",
    ".agents/skills/broken/SKILL.md": "---\nname: [oops\ndescription: x\n---\n",
    ".zencode/skills/bare/SKILL.md": "No front matter.",
  });
  p.writeHome({
    ".agents/skills/pdf/skill.md": "---\nName: pdf\nDescription: >\n  MARK-pdf\n---\nMARK-pdf-body",
    ".agents/skills/pdf/ref.txt": "MARK-pdf-ref",
    "other.txt": "MARK-other",
  });
  const pdf = (request) => /- pdf \((.+)\):/.exec(request.system)[1];
  const { model, results, stderr } = await p.turn(
    [
      (request) =>
        together(read(pdf(request)), read(pdf(request).replace("skill.md", "ref.txt")), read(`${p.home}/other.txt`)),
    ],
    ["--deny", "bash"],
  );
  expect(marks(model.requests[0].raw)).toEqual(["MARK-deploy", "MARK-pdf"]);
  expect(results.map(marks)).toEqual([["MARK-pdf", "MARK-pdf-body"], ["MARK-pdf-ref"], []]);
  expect(stderr).toMatch(/broken\/SKILL.md is skipped: line \d+ is not valid YAML/);
  expect(stderr).toContain("bare/SKILL.md is skipped: its front matter has no description");
});

test.each([
  ['/fix 12 "very $2 soon" $&', 'Fix 12 at very $2 soon: 12 "very $2 soon" $&'],
  [
    "/sizes only the docs folder",
    expect.stringMatching(/^awk '\{print \$2\}' costs \$5, \$1\n\nonly the docs folder\n/),
  ],
  ["/notes a b", expect.stringMatching(/^a then b, in \/.*release\/notes\n\n\(/)],
  ["/cut a b", "a: awk -F, '{print $1, $2}' costs $5 or $1.50\n\na b"],
  ["/Git:Sync now", "Sync.\n\nnow"],
  ["/init", expect.stringContaining("Draft an AGENTS.md")],
  ["/usr/bin/env is missing", "/usr/bin/env is missing"],
])("the command %s expands under -p", async (prompt, expanded) => {
  const p = project({
    ".claude/commands/fix.md": "---\r\nargument-hint: [id] [when]\r\n---\r\nFix $1 at $2: $ARGUMENTS\r\n",
    ".claude/commands/cut.md": "$1: awk -F, '{print $1, $2}' costs $5 or $1.50",
    ".claude/skills/sizes/SKILL.md": "---\ndescription: Sizes\n---\nawk '{print $2}' costs $5, $1",
    ".claude/skills/release/notes/SKILL.md": `---\ndescription: Notes\nargument-hint: A B\n---\n$0 then $1, in \${CLAUDE_SKILL_DIR}`,
  });
  p.writeHome({ ".zencode/commands/git/sync.md": "Sync." });
  expect((await p.turn([], [], { prompt })).model.requests[0].prompts).toEqual([expanded]);
});

test("@ attaches what the prompt names, but no secret and nothing that piped text names", async () => {
  const p = project({
    "my notes.txt": "MARK-notes",
    "piped.txt": "MARK-piped",
    ".env": "A=MARK-env",
    "b.txt": "MARK-b",
  });
  p.writeHome({ "far.txt": "MARK-far" });
  const prompt = 'See @"my notes.txt", @~/far.txt, @.env and @b.txt. Ask @someone.';
  const { model, stderr, results } = await p.turn([call("write_file", { path: "b.txt", content: "new" })], [], {
    prompt,
    stdin: "@piped.txt",
  });
  expect(marks(model.requests[0].raw)).toEqual(["MARK-notes", "MARK-far", "MARK-b"]);
  expect(stderr).toContain(".env is not attached");
  expect([p.read("b.txt"), results.length]).toEqual(["new", 1]);
});
