import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { expect, test } from "vitest";
import { lacks } from "../support/needs.ts";
import { project, REPO } from "../support/project.ts";

const MODEL = process.env.ZENCODE_LIVE_MODEL ?? "";

test.skipIf(lacks("a GGUF file in ZENCODE_LIVE_MODEL", MODEL !== ""))(
  "with no key and no server, a real model creates, reads and edits a file",
  async () => {
    const p = project({ "colour.txt": "teal\n" });
    const turn = async (prompt) => {
      const flags = ["-m", `local/${resolve(MODEL)}`, "--max-steps", "6", "--output-format", "stream-json"];
      const { code, stdout, stderr } = await p.run(["-p", prompt, ...flags]);
      expect(code, stderr).toBe(0);
      const events = stdout
        .trimEnd()
        .split("\n")
        .map((line) => JSON.parse(line));
      return events.at(-1);
    };

    await turn("Create a file named hello.txt that contains the single line: Hello there");
    expect(p.read("hello.txt").trim()).toBe("Hello there");

    const read = await turn("Which colour does colour.txt name?");
    expect(read.text).toMatch(/teal/i);
    expect(read.usage.cached / read.usage.input, "the prompt's start comes from disk").toBeGreaterThan(0.7);

    const task = (name) => readFileSync(resolve(REPO, "evals/08-py-wrong-operator", name), "utf8");
    p.write({ "rectangle.py": task("files/rectangle.py") });
    await turn(task("prompt.md").trim());
    expect(p.read("rectangle.py")).toContain("return width * height");
  },
);
