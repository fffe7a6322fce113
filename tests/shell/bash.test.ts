import { expect, test } from "vitest";
import { bash, call, together } from "../support/model-server.ts";
import { project } from "../support/project.ts";

const YOLO = ["--mode", "yolo"];

test("output is in order, and the exit status is always there", async () => {
  const { results } = await project().turn(
    [
      together(
        bash("echo 1; echo 2 >&2; echo 3 >/dev/stdout; echo 4 >/dev/stderr"),
        bash("exit 3"),
        bash("kill -KILL $$"),
        bash("printf '\\344\\275'; sleep 0.05; printf '\\240\\033[31m好\\033[0m'"),
        call("bash", { cmd: "echo spelt", timeout: 5000, access: "none" }),
        call("bash", { command: "pwd", workdir: "/usr" }),
      ),
    ],
    YOLO,
  );
  expect(results).toEqual([
    "1\n2\n3\n4\n[exit status 0]",
    "[exit status 3]",
    expect.stringContaining("[exit status 137 (SIGKILL)]"),
    "你好\n[exit status 0]",
    "spelt\n[exit status 0]",
    "/usr\n[exit status 0]",
  ]);
});
