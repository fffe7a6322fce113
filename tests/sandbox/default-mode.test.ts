import { describe, expect, test } from "vitest";
import { splitFlags } from "../permissions/judge.ts";
import { bash, call, MADE_UP_KEY, startModel } from "../support/model-server.ts";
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

  test("the check runs outside the sandbox if that command may, and otherwise says what it was refused", async () => {
    const p = project({ "check.sh": "touch ../checked 2>&1 | cat; test -e ../checked" });
    const run = (...flags) =>
      p.turn([call("write_file", { path: "a", content: "" })], ["--verify", "sh check.sh", ...flags]);
    const confined = await run();
    expect([confined.code, p.exists("../checked")]).toEqual([3, false]);
    expect(confined.model.requests.at(-1).raw).toContain("The sandbox refused a write");
    expect((await run("--allow", "bash+unsandboxed(sh check.sh)")).result.verification.passed).toBe(true);
  });

  test("the model is told what it may do, and both are told of a refusal that a pipe hides", async () => {
    const p = project();
    const rules = ["--allow", "port(5432)", "--allow", "bash(ls)"];
    const { model, results, stderr } = await p.turn([bash("touch ../a 2>&1 | tail")], rules);
    expect(model.requests[0].system).toMatch(/# Sandbox\n.{100,300}\nGranted: port\(5432\)\.$/m);
    for (const text of [results[0], stderr]) expect(text).toMatch(/The sandbox refused a write: "touch: .*\.\.\/a/);
    const small = await p.turn([], [...rules, "--context-window", "8192"]);
    expect(small.model.requests[0].system).not.toMatch(/sandbox/i);
  });

  test("an added folder is as open as the workspace, and as protected", async () => {
    const p = project({ "../lib/.env": "A=synthetic-secret", "../other/a": "" });
    p.sh("git -C ../lib init -q");
    const steps = [
      call("write_file", { path: "../lib/a", content: "tool" }),
      bash("echo command > ../lib/b; grep -rh A= ../lib; echo x > ../lib/.git/hooks/pre-commit; touch ../other/b"),
    ];
    p.write({ "../lib/bin/bwrap": "#!/bin/sh\nexit 1" });
    p.sh("chmod +x ../lib/bin/bwrap");
    const env = { PATH: `${p.path("../lib/bin")}:${p.env.PATH}` };
    const { result, results } = await p.turn(steps, ["--add-dir", "../lib"], { env });
    expect([result.denied, p.read("../lib/a"), p.read("../lib/b")]).toEqual([[], "tool", "command\n"]);
    expect(results[1]).not.toContain("synthetic-secret");
    expect(["../lib/.git/hooks/pre-commit", "../other/b"].filter(p.exists)).toEqual([]);
    await p.run(["undo", "--yes"]);
    expect(["../lib/a", "../lib/b"].filter(p.exists)).toEqual([]);
    const missing = await p.turn([], ["--add-dir", "../nowhere"]);
    expect([missing.code, missing.stderr]).toEqual([2, expect.stringContaining("nowhere: it does not exist")]);
  });

  test("/permissions adds, lists and removes rules, and /add-dir opens a folder", async () => {
    const p = project({ "../my lib/a": "" });
    const model = await startModel([bash("touch '../my lib/b'")]);
    const lines = [
      ...["/permissions allow port(5432)", "/permissions allow secret(.env)", "/permissions allow port(http)"],
      ...["/add-dir ../my lib", "Go.", "/permissions", "2", "/permissions remove port(1)"],
    ];
    const { stdout } = await p.run(["--plain", ...model.args], { stdin: lines.join("\n") });
    expect(stdout).toMatch(
      /1 to 65535.*allow +port\(5432\) +\(this project\).*folder .*my lib.*Removed port\(5432\).*no allow rule/s,
    );
    expect(p.exists("../my lib/b")).toBe(true);
    expect((await p.turn([])).model.requests[0].system).toContain("Granted: secret(.env).");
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
