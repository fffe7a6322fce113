import { readdirSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { type Script, startModel } from "../support/model-server.ts";
import { type project, sdk } from "../support/project.ts";

export const BROKEN = "exports.add = (a, b) => a - b;\n";
export const FIXED = "exports.add = (a, b) => a + b;\n";
export const NODE_TEST = `const { test } = require("node:test");
const assert = require("node:assert");
const { add } = require("./add.js");

test("adds", () => {
  assert.equal(add(2, 3), 5);
});
`;
export const nodeProject = (source = BROKEN) => ({ "add.js": source, "add.test.js": NODE_TEST });
export const NODE_CHECK = ["--verify", "node --test"];

export const pythonProject = {
  "calc.py": "def add(a, b):\n    return a - b\n",
  "test_calc.py":
    "import unittest\nfrom calc import add\n\nclass Add(unittest.TestCase):\n    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n",
};

export const copiesLeft = (work: { root: string }) =>
  readdirSync(join(work.root, "tmp")).filter((name) => name.startsWith("zencode-copy-"));

export async function open(work: ReturnType<typeof project>, script: Script, options = {}) {
  const model = await startModel(script);
  const agent = await (await sdk()).createAgent({ ...model.options, cwd: work.dir, env: work.env, ...options });
  onTestFinished(() => agent.close());
  const checks = () => [...agent.entries()].filter((entry) => entry.type === "check");
  return { agent, model, checks, send: () => agent.send("Do it.").result };
}
export const settings = (verify: unknown, more = {}) => ({
  ".config/zencode/config.jsonc": JSON.stringify({ verify, ...more }),
});
