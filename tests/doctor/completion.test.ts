import { execFileSync } from "node:child_process";
import { spawn } from "@lydell/node-pty";
import { describe, expect, onTestFinished, test } from "vitest";
import { openProgram } from "../../src/frontends/cli/commands.ts";
import { MAIN_FLAGS } from "../../src/frontends/cli/flags.ts";
import { lacksProgram } from "../support/needs.ts";
import { COMMAND, eventually, project } from "../support/project.ts";

const { commands: COMMANDS } = await openProgram();
/** What is typed, and the line that a Tab makes of it. */
const CASES = [
  ["doc", "doctor"],
  ["--max-c", "--max-cost"],
  ["--mode yo", "--mode yolo"],
  ["--thinking=hi", "--thinking=high"],
  ["--output-format st", "--output-format stream-json"],
  ["-C fol", "-C folder"],
  ["-C folder und", "-C folder undo"],
  ["--cwd=fol", "--cwd=folder"],
  ["undo --dr", "undo --dry-run"],
  ["undo not", "undo notes.txt"],
  ["sessions --res", "sessions --res"],
  ["sessions --output-format j", "sessions --output-format json"],
  ["doctor --mo", "doctor --model"],
  ["mcp rem", "mcp remove"],
  ["mcp add --sc", "mcp add --scope"],
  ["completion z", "completion zsh"],
  ["-p hello --veri", "-p hello --verify"],
];

const SHELLS = {
  bash: { args: ["--norc", "--noprofile"], setUp: 'eval "$(cat script)"; zencode() { echo "$*" >> typed; }' },
  zsh: {
    args: ["-f"],
    setUp: 'autoload compinit; compinit -u -D; eval "$(cat script)"; zencode() { print -r -- "$*" >> typed; }',
  },
};

async function withScript(shell) {
  const work = project({ "folder/a": "", "notes.txt": "" });
  work.write({ script: (await work.run(["completion", shell])).stdout, typed: "" });
  work.write({ "../bin/zencode": `#!/bin/sh\nexec ${COMMAND.join(" ")} "$@"\n` });
  work.sh("chmod +x ../bin/zencode");
  work.env.PATH = `${work.path("../bin")}:${work.env.PATH}`;
  return work;
}

describe.each(Object.keys(SHELLS))("%s", (shell) => {
  test.skipIf(lacksProgram(shell))("completes commands, flags and values at a Tab", async () => {
    const work = await withScript(shell);
    const terminal = spawn(shell, SHELLS[shell].args, { cwd: work.dir, env: { ...work.env, TERM: "xterm" } });
    onTestFinished(() => terminal.kill("SIGKILL"));
    terminal.onData(() => {});
    const lines = () => work.read("typed").split("\n").slice(0, -1);
    terminal.write(`${SHELLS[shell].setUp}\r`);
    for (const [index, [typed]] of CASES.entries()) {
      terminal.write(`zencode ${typed}\t\r`);
      await eventually(() => lines().length > index);
    }
    expect(lines().map((line) => line.replace(/\/$/, ""))).toEqual(CASES.map(([, whole]) => whole));
  });
});

test.skipIf(lacksProgram("fish"))("fish completes the same, and offers every command and flag", async () => {
  const work = await withScript("fish");
  const script = 'source script; for line in $argv; complete -C "zencode $line"; echo ===; end';
  const asked = ["", "--", ...CASES.map(([typed]) => typed)];
  const [commands, flags, ...offers] = execFileSync("fish", ["--no-config", "-c", script, "--", ...asked], {
    cwd: work.dir,
    env: work.env,
    encoding: "utf8",
  })
    .split("===\n")
    .map((block) => block.match(/^[^\t\n]+/gm) ?? []);
  expect(commands.toSorted()).toEqual(Object.keys(COMMANDS).sort());
  expect(flags.toSorted()).toEqual(
    Object.keys(MAIN_FLAGS)
      .map((name) => `--${name}`)
      .sort(),
  );
  const completed = CASES.map(([typed], at) =>
    typed.replace(/\S+$/, (word) => offers[at][0]?.replace(/\/$/, "") ?? word),
  );
  expect(completed).toEqual(CASES.map(([, whole]) => whole));
});

test("another shell is refused", async () => {
  const { code, stdout, stderr } = await project().run(["completion", "tcsh"]);
  expect([code, stdout, stderr]).toEqual([2, "", expect.stringContaining("bash, zsh, fish")]);
});
