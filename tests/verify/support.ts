import { readdirSync } from "node:fs";
import { join } from "node:path";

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
