import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { locate } from "../src/host/place.ts";
import { openShell, type RunOptions, type Shell } from "../src/host/shell.ts";

// What it costs to run a command: npx tsx bench/shell.ts

const RUNS = 21;
const FILES_A_FOLDER = 10;
const root = mkdtempSync(join(tmpdir(), "zencode-bench-"));
const env = { HOME: join(root, "home"), PATH: process.env.PATH };
const rows: { case: string; "first ms": number; "median ms": number; "peak MB": number }[] = [];

function shellWith(files: number): Shell {
  const dir = join(root, `work-${files}`);
  for (let file = 0; file < files; file++) {
    const folder = join(dir, String(Math.floor(file / 1000)), String(Math.floor(file / FILES_A_FOLDER)));
    if (file % FILES_A_FOLDER === 0) mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `${file}.txt`), "");
  }
  execFileSync("git", ["init", "-q"], { cwd: dir, env });
  const place = locate(dir, env);
  const keys = { secretVariables: [], secretValues: () => ["sk-synthetic-0123456789"] };
  return openShell({ place, ...keys, writable: [], sessionDir: join(place.projectDir, "session"), warn: console.warn });
}

async function measure(name: string, shell: Shell, command: string, options: RunOptions, runs = RUNS): Promise<void> {
  const times: number[] = [];
  for (let run = 0; run < runs; run++) {
    const start = performance.now();
    const { exitCode, output } = await shell.run(command, options);
    if (exitCode !== 0) throw new Error(`${name} failed: ${output}`);
    times.push(Math.round((performance.now() - start) * 10) / 10);
  }
  const [first = 0] = times;
  const median = times.sort((a, b) => a - b)[runs >> 1] ?? 0;
  rows.push({ case: name, "first ms": first, "median ms": median, "peak MB": process.resourceUsage().maxRSS >> 10 });
}

for (const cache of [".cache", ".npm", ".cargo"]) mkdirSync(join(env.HOME, cache), { recursive: true });
const small = shellWith(200);
await measure("true", small, "true", {});
await measure("true, sandboxed, 200 files", small, "true", { sandbox: {} });
await measure("1 GB of output", small, "head -c 1073741824 /dev/zero", { progress() {} }, 1);
const large = shellWith(100_000);
await measure("true, sandboxed, 100,000 files", large, "true", { sandbox: {} });
await Promise.all([small.close(), large.close()]);
rmSync(root, { recursive: true });
console.table(rows);
