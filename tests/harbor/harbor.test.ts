import { execFile, execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { bash, call, MADE_UP_KEY, startModel } from "../support/model-server.ts";
import { lacksProgram } from "../support/needs.ts";
import { COMMAND, project, REPO } from "../support/project.ts";

const SERVER = `require("node:http").createServer((_, response) => {
  console.log("a request");
  response.end("served");
}).listen("/tmp/server.sock", () => console.log("ready"));`;

const KEYS_GIVEN = "grep -zo '^[A-Z]*_API_KEY' /proc/$(cat /logs/agent/pid)/environ | sort -z | xargs -0";

const TASKS = {
  "tasks/delegate/prompt.md": 'Task delegate: copy the word. It\'s `$HOME` "as typed".\r\n',
  "tasks/delegate/files/word.txt": "plum\n",
  "tasks/delegate/check/run.sh": 'cmp copy.txt "$CHECK_DIR/wanted.txt"\n',
  "tasks/delegate/check/wanted.txt": "plum\n",
  "tasks/server/prompt.md": "Task server: leave it running.",
  "tasks/server/files/server.cjs": SERVER,
  // Twice, since a server whose output nobody reads dies of the first.
  "tasks/server/check/run.sh":
    "ask() { curl -s --unix-socket /tmp/server.sock http://localhost; }; ask; ask | grep served\n",
  ...Object.fromEntries(
    ["unverified", "refused", "slow"].flatMap((name) => [
      [`tasks/${name}/prompt.md`, `Task ${name}.`],
      [`tasks/${name}/check/run.sh`, "test -e made.txt\n"],
    ]),
  ),
};

const SCRIPTS = {
  delegate: [
    call("task", { prompt: "Task child: read it." }),
    bash(`cp word.txt copy.txt; ${KEYS_GIVEN}; ls /tests`),
    "Copied.",
  ],
  child: [call("read_file", { path: "word.txt" }), "It says plum."],
  // It never stops by itself, so it ends at the step limit.
  server: [
    bash(`${process.execPath} server.cjs`, { background: true }),
    bash("until [ -e /tmp/server.sock ]; do sleep 0.1; done"),
    ...["a", "b", "c", "d", "e", "f"].map((word) => bash(`echo ${word}`)),
  ],
  unverified: [bash("touch made.txt breaks-the-check")],
  refused: [{ raw: (response) => response.writeHead(401).end('{"error":{"message":"Invalid API key"}}') }],
  slow: [{ text: "Thinking it over", hang: true }],
};

test.skipIf(lacksProgram("harbor") || lacksProgram("bwrap"))(
  "Harbor runs eval's tasks with no Docker, and accepts the trajectories",
  { timeout: 240_000 },
  async () => {
    const harbor = execFileSync("sh", ["-c", 'readlink -f "$(command -v harbor)"'], { encoding: "utf8" }).trim();
    const p = project({ ...TASKS, zencode: `#!/bin/sh\nexec ${COMMAND.join(" ")} "$@"\n` });
    expect(await p.run(["eval", "tasks", "--harbor", "converted"])).toMatchObject({ code: 0 });
    p.write({ "converted/slow/task.toml": "[agent]\ntimeout_sec = 15\n" });
    const model = await startModel(({ prompts, history }) => {
      const script = SCRIPTS[/Task (\w+)/.exec(prompts.join())[1]];
      return script[history.filter(({ role }) => role === "model").length] ?? "Done.";
    });
    const env = {
      ...p.env,
      HARBOR_TELEMETRY: "off",
      LITELLM_LOCAL_MODEL_COST_MAP: "True",
      PYTHONPATH: `${join(REPO, "bench/harbor")}:${import.meta.dirname}`,
      CONTAINER_SHOWS: [REPO, dirname(process.execPath), dirname(COMMAND[0])].join(":"),
      GEMINI_API_KEY: MADE_UP_KEY,
      OPENAI_API_KEY: "made-up-key-of-another-vendor",
    };
    const run = (program, args) => promisify(execFile)(program, args, { cwd: p.dir, env, timeout: 220_000 });
    await run(harbor, [
      ...["run", "-a", "zencode_harbor:ZenCode", "-e", "bubblewrap:Bubblewrap", "-p", "converted", "-n", "5", "-q"],
      ...["-m", "gemini/gemini-3.1-flash-lite", "--base-url", model.url, "--job-name", "job", "--effort", "low"],
      ...["--ak", `binary=${p.path("zencode")}`, "--ak", "flags=--max-steps 6 --verify 'test ! -e breaks-the-check'"],
    ]);

    const folders = readdirSync(p.path("jobs/job")).filter((name) => name.includes("__"));
    const fileOf = (task, name) =>
      p.path(
        join(
          "jobs/job",
          folders.find((folder) => folder.startsWith(task)),
          name,
        ),
      );
    const json = (task, name) => JSON.parse(readFileSync(fileOf(task, name), "utf8"));
    const names = ["delegate", "server", "unverified", "refused", "slow"];
    const outcomes = names.map((task) => {
      const { exception_info, verifier_result } = json(task, "result.json");
      const status = existsSync(fileOf(task, "agent/result.json")) && json(task, "agent/result.json").status;
      return [task, status, exception_info?.exception_type, verifier_result?.rewards.reward];
    });
    expect(outcomes).toEqual([
      ["delegate", "done", undefined, 1],
      ["server", "limit", undefined, 1],
      ["unverified", "unverified", undefined, 1],
      ["refused", "failed", "AgentAuthenticationError", undefined],
      ["slow", "aborted", "AgentTimeoutError", 0],
    ]);

    const validate = `import sys
from harbor.utils.trajectory_validator import TrajectoryValidator
for path in sys.argv[1:]:
    validator = TrajectoryValidator()
    print(validator.validate(path) or validator.get_errors())`;
    const trajectories = names.map((task) => fileOf(task, "agent/trajectory.json"));
    const validated = await run(join(dirname(harbor), "python"), ["-c", validate, ...trajectories]);
    expect(validated.stdout).toBe("True\n".repeat(names.length));

    const { steps, subagent_trajectories: children } = json("delegate", "agent/trajectory.json");
    expect(steps.find(({ source }) => source === "user").message).toContain('It\'s `$HOME` "as typed".');
    const [delegated, copied] = steps.flatMap(({ observation }) => observation?.results ?? []);
    expect(delegated.subagent_trajectory_ref).toEqual([{ trajectory_id: children[0].trajectory_id }]);
    expect(children[0].steps.at(-1).message).toBe("It says plum.");
    expect(copied.content).toMatch(/^GEMINI_API_KEY GOOGLE_API_KEY\n.*cannot access '\/tests'/);
    expect(json("delegate", "result.json")).toMatchObject({
      agent_info: { name: "zencode", version: expect.stringMatching(/^\d+\.\d+\.\d+$/) },
      agent_result: { n_output_tokens: 50, cost_usd: expect.closeTo(json("delegate", "agent/result.json").costUsd, 9) },
    });
    expect(new Set(model.requests.map(({ headers }) => headers["x-goog-api-key"]))).toEqual(new Set([MADE_UP_KEY]));
    expect(model.requests[0].raw).toMatch(/"thinkingLevel":"low"/i);
    expect(() => p.sh(`grep -r ${MADE_UP_KEY} jobs`)).toThrow();
  },
);
