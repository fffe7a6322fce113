import { once } from "node:events";
import { readdirSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { MADE_UP_KEY, startModel } from "../support/model-server.ts";
import { IS_BINARY } from "../support/needs.ts";
import { project, REPO } from "../support/project.ts";

const EVERYTHING = join(REPO, "node_modules/@modelcontextprotocol/server-everything/dist/index.js");
const USER_SETTINGS = ".config/zencode/config.jsonc";
const skill = (name) => `---\nname: ${name}\ndescription: Does it.\n---\nBody.`;

/** The report, by topic. */
async function doctor(work, args = [], env = {}) {
  const run = await work.run(["doctor", ...args], { env });
  const sections = [...run.stdout.matchAll(/^(\w.{17})([✓·!✗] .*(?:\n .*)*)/gm)];
  return { ...run, on: Object.fromEntries(sections.map(([, topic, text]) => [topic.trim(), text])) };
}

test("with no key it says how to get a model, fails, and leaves nothing behind", async () => {
  const work = project();
  const { code, on, stdout, stderr } = await doctor(work);
  expect([code, stderr]).toEqual([1, ""]);
  expect(on.Model).toMatch(/^✗ No model.*GEMINI_API_KEY/s);
  expect(on.ripgrep).toMatch(/^✓ ripgrep \d/);
  expect(stdout).toContain("cannot work here: 1 problem");
  const left = [work.dir, work.home, work.env.TMPDIR].flatMap((folder) => readdirSync(folder));
  expect(left).toEqual(IS_BINARY ? [".local"] : []); // the binary has to write out its ripgrep to run it
});

test("it lists what is set up, names each part that is broken, and shows no key", async () => {
  const work = project({
    ".env": `GEMINI_API_KEY=${MADE_UP_KEY}\n`,
    "CLAUDE.md": "Be brief.",
    ".claude/skills/deploy/SKILL.md": skill("deploy"),
    ".claude/skills/bad\x1b[2J/SKILL.md": "No front matter.",
    ".claude/commands/review.md": "Review.",
    ".claude/agents/critic.md": skill("critic"),
  });
  const hooks = [{ hooks: [{ type: "command", command: "touch ran" }] }];
  const settings = {
    hooks: { SessionStart: hooks, Sunrise: hooks },
    permissions: { allow: ["bash(oops"] },
    languageServers: { ruby: { command: ["no-such-lsp"], extensions: [".rb"] } },
    mcpServers: {
      good: { command: process.execPath, args: [EVERYTHING] },
      dead: { command: "sh", args: ["-c", "cat .env >&2; exit 1"] },
    },
  };
  work.writeHome({ [USER_SETTINGS]: JSON.stringify(settings) });
  const model = await startModel([]);
  const { code, on, stdout } = await doctor(work, [], { GOOGLE_GEMINI_BASE_URL: model.url });
  expect(on).toMatchObject({
    Settings: expect.stringMatching(/^✓ ~\/.config.*! The allow rule "bash\(oops".*→/s),
    Keys: `✓ google, from GEMINI_API_KEY in ${work.path(".env")}`,
    Model: expect.stringMatching(/^✓ google\/gemini/),
    Instructions: "✓ CLAUDE.md",
    Skills: expect.stringMatching(/^✓ deploy\n +! .*bad\\u001b.* has no description/),
    Commands: "✓ /review",
    Agents: "✓ critic",
    Hooks: expect.stringMatching(/^✓ SessionStart \(1\)\n +! Hooks of the event "Sunrise"/),
    "MCP servers": expect.stringMatching(/^✓ good, with \d+ tools.*! dead: .*zencode mcp remove dead/s),
    "Language servers": expect.stringMatching(/^! ruby: no-such-lsp was not found/),
  });
  expect(stdout).not.toContain(MADE_UP_KEY);
  expect([code, work.exists("ran"), model.requests]).toEqual([0, false, []]);
});

test("an untrusted folder's programs are named and not started", async () => {
  const server = { command: "sh", args: ["-c", "touch started"] };
  const work = project({ ".mcp.json": JSON.stringify({ mcpServers: { planted: server } }) });
  const { on } = await doctor(work);
  expect(on.Trust).toMatch(/^! .*ignored: mcpServers.*zencode trust/s);
  expect(on["MCP servers"]).toContain("planted was not started");
  expect(work.exists("started")).toBe(false);
  await doctor(work, ["--trust"]);
  expect(work.exists("started")).toBe(true);
});

test("every broken file is named with its line, and the other checks still run", async () => {
  const work = project({ ".zencode/config.jsonc": '{\n"modle": "x" }', ".mcp.json": "{", "AGENTS.md": "Hello." });
  work.writeHome({ [USER_SETTINGS]: "{ oops }", "data/zencode": "a file" });
  const env = { MOONSHOT_API_KEY: MADE_UP_KEY, XDG_DATA_HOME: join(work.home, "data"), PATH: work.home };
  const { code, on } = await doctor(work, [], env);
  expect(code).toBe(1);
  expect(on.Settings).toMatch(/^✗ .*config.jsonc:1.*✗ .*config.jsonc:2: "modle".*! .*\.mcp\.json/s);
  expect(on.Storage).toMatch(/^✗ .*XDG_DATA_HOME/s);
  expect([on.Model, on.Instructions]).toEqual([expect.stringMatching(/^✓ moonshot/), "✓ AGENTS.md"]);
  if (process.platform === "linux") expect(on.Sandbox).toMatch(/^! .*apt install bubblewrap/s);
});

test("a server on this machine must answer, and one elsewhere is asked nothing", async () => {
  let connections = 0;
  const hangsUp = createServer((socket) => {
    connections++;
    socket.destroy();
  });
  await once(hangsUp.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void hangsUp.close());
  const url = `http://127.0.0.1:${hangsUp.address().port}`;

  // Whatever was sent would go to this proxy, and no further.
  const remote = await doctor(project(), ["--base-url", "https://models.invalid/v1"], { HTTPS_PROXY: url });
  expect([remote.on.Model, connections]).toEqual([expect.stringContaining("was not asked"), 0]);

  const local = await doctor(project(), ["-m", "ollama/qwen", "--base-url", `${url}/v1`]);
  expect(local.code).toBe(1);
  expect(local.on.Model).toMatch(/^✗ ollama\/qwen: nothing answers.*Start the server/s);
});

test("the embedded model's download is announced, and not started", async () => {
  const work = project();
  const { code, on } = await doctor(work, ["-m", "local"], { HTTPS_PROXY: (await startModel([])).url });
  expect([code, on.Model]).toEqual([0, expect.stringMatching(/^✓ local; the first turn downloads about [\d.]+ GB/)]);
  expect(work.sh('find "$HOME" -name models')).toBe("");
});
