import { describe, expect, test } from "vitest";
import { splitFlags } from "../permissions/judge.ts";
import { bash, call, MADE_UP_KEY } from "../support/model-server.ts";
import { lacksProgram } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { noBubblewrap } from "./support.ts";

describe.skipIf(noBubblewrap)("in the default mode", () => {
  test.skipIf(lacksProgram("git"))("deleting a repository asks to leave the sandbox, and then works", async () => {
    const p = project({ "clone/.mcp.json": "{}" });
    p.sh("git init -q; git commit -q --allow-empty -m one; git worktree add -q linked; git -C clone init -q");
    const steps = ["git worktree remove linked", "rm -rf clone", "rm -rf .git"].map((command) => bash(command));
    const { denied } = (await p.turn(steps)).result;
    expect(denied.map(({ reason }) => reason)).toEqual(Array(3).fill(expect.stringContaining("outside the sandbox")));
    expect(["linked/.git", "clone/.git/HEAD", ".git/HEAD"].map(p.exists)).toEqual([true, true, true]);

    const { results } = await p.turn(
      steps,
      denied.flatMap(({ allow }) => splitFlags(allow)),
    );
    expect(results).toEqual(Array(3).fill("[exit status 0]"));
    expect(p.sh("ls -A")).toBe("");
  });

  test.skipIf(lacksProgram("npm"))("npm install with no network fails without retrying, and says why", async () => {
    const p = project({ "package.json": "{}", ".npmrc": "registry=http://127.0.0.1:9\n" });
    // The port is in the sandbox's own loopback. With retries, npm takes 70 s.
    const { results } = await p.turn([bash("npm install left-pad", { timeout_s: 60 })]);
    expect(results[0]).toMatch(/\[exit status 1\]\n.*access: "network"/);
  });

  test("settings that the user adds to .zencode while a job runs are left alone", async () => {
    const p = project({ ".zencode/commands/a.md": "Hello" });
    const meanwhile = () => {
      p.write({ ".zencode/config.jsonc": "{}" });
      return call("job", { action: "stop" });
    };
    await p.turn([bash("sleep 60", { background: true }), meanwhile]);
    expect(p.read(".zencode/config.jsonc")).toBe("{}");
  });
});

test.skipIf(process.platform !== "linux")("plan mode with no sandbox says why it runs no command", async () => {
  const p = project();
  const { results } = await p.turn([bash("ls")], ["--mode", "plan"], { env: { PATH: p.home } });
  expect(results[0]).toContain("with no sandbox here it runs no command");
});

test("a key in an instructions file reaches neither the model nor the log", async () => {
  const p = project({ "AGENTS.md": `Top: ${MADE_UP_KEY}`, "sub/AGENTS.md": `Sub: ${MADE_UP_KEY}`, "sub/f": "1" });
  const { model } = await p.turn([call("read_file", { path: "sub/f" })], [], { env: { OPENAI_API_KEY: MADE_UP_KEY } });
  for (const text of [model.requests[1].raw, p.sh("cat ../home/.local/share/zencode/projects/*/sessions/*.jsonl")]) {
    expect(text).toMatch(/Top: \[key hidden\].*Sub: \[key hidden\]/s);
    expect(text).not.toContain(MADE_UP_KEY);
  }
});
