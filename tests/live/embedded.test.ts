import { resolve } from "node:path";
import { expect, test } from "vitest";
import { lacks } from "../support/needs.ts";
import { project } from "../support/project.ts";

const MODEL = process.env.ZENCODE_LIVE_MODEL ?? "";

test.skipIf(lacks("a GGUF file in ZENCODE_LIVE_MODEL", MODEL !== ""))(
  "with no key and no server, a real model creates, reads and edits a file",
  async () => {
    const p = project({ "colour.txt": "teal\n" });
    const turn = async (prompt) => {
      const flags = ["-m", `local/${resolve(MODEL)}`, "--max-steps", "6", "--output-format", "json"];
      const { code, stdout, stderr } = await p.run(["-p", prompt, ...flags]);
      expect(code, stderr).toBe(0);
      return JSON.parse(stdout);
    };

    await turn("Create a file named hello.txt that contains the single line: Hello there");
    expect(p.read("hello.txt").trim()).toBe("Hello there");

    const read = await turn("Which colour does colour.txt name?");
    expect(read.text).toMatch(/teal/i);
    expect(read.usage.cached / read.usage.input, "the prompt's start comes from disk").toBeGreaterThan(0.7);

    await turn('In colour.txt, replace "teal" with "red".');
    expect(p.read("colour.txt").trim()).toBe("red");
  },
);
