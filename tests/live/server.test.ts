import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { lacks, lacksProgram } from "../support/needs.ts";
import { project } from "../support/project.ts";

const MODEL = process.env.ZENCODE_LIVE_MODEL ?? "";

async function startServer(home) {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  const template = /smollm2/i.test(MODEL) ? ["--chat-template-file", join(import.meta.dirname, "tools.jinja")] : [];
  const args =
    `--host 127.0.0.1 --port ${port} --jinja -c 8192 -n 300 -np 1 --temp 0 -t ${availableParallelism()}`.split(" ");
  const server = spawn("llama-server", ["-m", MODEL, ...args, ...template], {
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

// A weak model may fail a task, so those are reported. What must hold is the protocol.
test.skipIf(lacks("a GGUF file in ZENCODE_LIVE_MODEL", MODEL !== "") || lacksProgram("llama-server"))(
  "a real model on llama-server creates, reads and edits a file with no protocol error",
  async () => {
    const p = project({ "colour.txt": "The colour is teal.\n" });
    const url = await startServer(p.home);
    const tasks = [
      [
        "create",
        "Use write_file to create hello.txt with the content: hello",
        () => p.exists("hello.txt") && /hello/i.test(p.read("hello.txt")),
      ],
      [
        "read",
        "Use read_file to read colour.txt.",
        (results) => results.some(({ content }) => content[0].text.includes("teal")),
      ],
      [
        "edit",
        'Use edit_file to replace "teal" with "red" in colour.txt.',
        () => p.read("colour.txt") === "The colour is red.\n",
      ],
    ];
    let answeredResults = 0;
    for (const [name, prompt, succeeded] of tasks) {
      const flags = [
        "-m",
        "openai-compatible/live",
        "--base-url",
        `${url}/v1`,
        "--max-steps",
        "3",
        "--output-format",
        "stream-json",
      ];
      const { stdout } = await p.run(["-p", prompt, ...flags]);
      const events = stdout
        .trimEnd()
        .split("\n")
        .map((line) => JSON.parse(line));
      const messages = events.flatMap(({ message }) => message ?? []);
      const results = messages.filter(({ role }) => role === "tool");
      const { status, error, usage } = events.at(-1);
      const calls = results.map((result) => `${result.name} ${result.status}`).join(", ") || "no calls";
      console.log(`${name}: ${succeeded(results) ? "managed" : "NOT managed"} (${status}; ${calls})`);

      expect(status, error).toMatch(/^(done|limit)$/);
      expect(usage.input).toBeGreaterThan(0);
      expect(events.find(({ type }) => type === "context").contextWindow).toBe(8192);
      answeredResults += messages.filter(
        ({ role }, at) => role === "assistant" && messages[at - 1].role === "tool",
      ).length;
    }
    expect(answeredResults, "no tool result went back to the server, so the protocol was not tested").toBeGreaterThan(
      0,
    );
  },
);
