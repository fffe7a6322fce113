import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { locate } from "../src/host/place.ts";
import { openShell } from "../src/host/shell.ts";
import { openPolicy } from "../src/permissions/policy.ts";

const root = mkdtempSync(join(tmpdir(), "zencode-bench-"));
const place = locate(root, { HOME: join(root, "home") });
const noKeys = { secretVariables: [], secretValues: () => [] };
const shell = openShell({ ...noKeys, place, writable: [], sessionDir: join(root, "session"), warn: console.warn });
const signal = new AbortController().signal;
const paths = Array.from({ length: 100_000 }, (_, index) => join(place.workspace, `src/${index % 500}/${index}.ts`));
const COMMANDS = {
  "a usual command": "cd app && npm test 2>&1 | tail -20",
  "4,000 parts": "cat a b;".repeat(4000),
  "200,000 words": `cat ${"abc ".repeat(200_000)}`,
};

async function timed(work: () => unknown): Promise<string> {
  const start = performance.now();
  await work();
  return `${(performance.now() - start).toFixed(1)} ms`;
}

const table: Record<string, Record<string, string>> = {};
for (const deny of [[], ["read(*.pem)", "read(secrets/**)", "write(dist/**)", "bash(git push *)", "bash(* --force)"]]) {
  const needs = { place, shell, settings: { permissions: { deny } }, typed: undefined, warn: console.warn };
  const policy = await openPolicy({ ...needs, knowledge: { isSkillFile: () => false }, mode: () => "auto" });
  const judge = (target: string): unknown => policy.judge([{ type: "exec", target, sandboxed: true }], "auto", signal);
  await judge("true");
  const row: Record<string, string> = { "100,000 paths": await timed(() => paths.filter(policy.mayRead)) };
  for (const [name, command] of Object.entries(COMMANDS)) row[name] = await timed(() => judge(command));
  table[`${deny.length} deny rules`] = row;
}
console.table(table);
rmSync(root, { recursive: true });
