import { bash, call, startModel, together } from "../support/model-server.ts";

// What each release's own build was run on, to write its folder in tests/fixtures. Add to it, but change nothing.

const hook = (command) => ({ UserPromptSubmit: [{ hooks: [{ type: "command", command }] }] });

export const FILES = {
  "AGENTS.md": "Use tabs.\n",
  "a.txt": "one\r\ntwo\r\n",
  "gone.txt": "keep me\n",
  ".claude/skills/ship/SKILL.md": "---\ndescription: Ships it\n---\nShip.\n",
  ".claude/agents/scout.md": "---\ndescription: Looks round\n---\nLook.\n",
  ".claude/settings.json": JSON.stringify({ hooks: hook("echo from-claude") }),
  ".mcp.json": JSON.stringify({ mcpServers: { idle: { command: "true", disabled: true } } }),
  ".zencode/config.jsonc": JSON.stringify({
    verify: "grep -q three a.txt",
    permissions: { allow: ["bash(git commit *)"], deny: ["write(locked)"] },
    hooks: hook("echo from-zencode"),
    undo: { maxFileMb: 5 },
    languageServers: { python: false },
  }),
};

/** The workspace as `play` leaves it. */
export const PLAYED = { "AGENTS.md": "Use spaces.\n", "a.txt": "one\r\nthree\r\n", "new.txt": "new\n" };

export const TASK = { "tasks/a/prompt.md": "Do nothing.\n", "tasks/a/check/run.sh": "true\n" };

/** Trusts the folder and does two turns. Gives their events, and the last request. */
export async function play(p) {
  await p.run(["trust"]);
  const model = await startModel([
    together(call("read_file", { path: "a.txt" }), call("task", { prompt: "Look.", read_only: true })),
    "Nothing there.",
    call("edit_file", { path: "a.txt", edits: [{ old_text: "two", new_text: "three" }] }),
    bash("rm gone.txt; echo new > new.txt"),
    call("write_file", { path: "locked", content: "" }),
    "Changed.",
    "A plan.",
  ]);
  const flags = ["--output-format", "stream-json", ...model.args];
  const first = await p.run(["-p", "Change it.", ...flags]);
  p.write({ "AGENTS.md": "Use spaces.\n" });
  const second = await p.run(["-p", "Plan.", "-c", "--mode", "plan", ...flags]);
  const events = (first.stdout + second.stdout).trim().split("\n");
  return { events: events.map((line) => JSON.parse(line)), messages: model.requests.at(-1).body.messages };
}
