import { cpSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { project, REPO } from "../support/project.ts";

test("the npm build keeps its compiled code, and starts whatever has become of it", () => {
  const p = project();
  cpSync(join(REPO, "dist/cli.cjs"), p.path("cli.cjs"));
  cpSync(join(REPO, "dist/command"), p.path("command"), {
    recursive: true,
    filter: (path) => !path.includes(".cache"),
  });
  const start = () => p.sh("./cli.cjs --version");
  const version = start();
  expect(version).toMatch(/^\d+\.\d+/);
  const kept = readdirSync(p.path("command")).filter((name) => !name.endsWith(".js"));
  expect(kept).toHaveLength(1);
  const cache = p.path(`command/${kept[0]}`);
  const [whole, { ino }] = [readFileSync(cache), statSync(cache)];
  expect([start(), statSync(cache).ino]).toEqual([version, ino]);

  const blank = Buffer.from(whole).fill(0, whole.indexOf("\n") + 1);
  for (const damaged of [whole.subarray(0, whole.length >> 1), blank]) {
    writeFileSync(cache, damaged);
    expect(start()).toBe(version);
    expect(readFileSync(cache).equals(damaged)).toBe(false);
  }
});
