import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { availableParallelism } from "node:os";
import { expect, onTestFinished, test, vi } from "vitest";
import { lacks, lacksProgram } from "../support/needs.ts";
import { project } from "../support/project.ts";

const MODEL = process.env.ZENCODE_LIVE_MODEL ?? "";

async function startServer(home) {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  const args = `--host 127.0.0.1 --port ${port} --jinja -c 8192 -np 1 -t ${availableParallelism()}`.split(" ");
  const server = spawn("llama-server", ["-m", MODEL, ...args], {
    env: { PATH: process.env.PATH, HOME: home },
    stdio: "ignore",
  });
  onTestFinished(() => void server.kill("SIGKILL"));
  const url = `http://127.0.0.1:${port}`;
  await vi.waitUntil(
    () =>
      fetch(`${url}/health`).then(
        ({ ok }) => ok,
        () => false,
      ),
    { timeout: 120_000, interval: 250 },
  );
  return url;
}

test.skipIf(lacks("a GGUF file in ZENCODE_LIVE_MODEL", MODEL !== "") || lacksProgram("llama-server"))(
  "a real model on llama-server creates a file, answers from one and changes one",
  async () => {
    const p = project({ "colour.txt": "The colour is teal.\n" });
    const flags = ["--base-url", `${await startServer(p.home)}/v1`, "--max-steps", "4"];
    const turn = async (prompt) => {
      const { code, stdout, stderr } = await p.run(["-p", prompt, ...flags]);
      expect(code, stderr).toBe(0);
      return stdout;
    };
    await turn("Create a file named hello.txt that contains the single line: Hello there");
    expect(p.read("hello.txt").trim()).toBe("Hello there");
    expect(await turn("Which colour does colour.txt name?")).toMatch(/teal/i);
    await turn('In colour.txt, change "teal" to "red".');
    expect(p.read("colour.txt")).toBe("The colour is red.\n");
  },
);
