// npm run bench -- [NAME] [--no-build] [its own options]. See docs/benchmarks.md.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { cpus, release, tmpdir, totalmem } from "node:os";
import { join, resolve } from "node:path";
import { buildSync } from "esbuild";

const NAMES = ["compare", "scale", "limits", "sandbox", "undo", "review", "resume", "terminal"];
const ROOT = resolve(import.meta.dirname, "..");
/** As the first process of its namespace, a benchmark inherits every orphan, and none outlives it. */
const ISOLATED = [
  ...["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"],
  ...["sh", "-c", 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"', "-"],
];

function fail(message: string): never {
  console.error(message);
  process.exit(2);
}

const given = process.argv.slice(2).filter((arg) => arg !== "--no-build");
const [name = "", ...args] = given[0]?.match(/^\w/) ? given : ["compare", ...given];
if (!NAMES.includes(name)) fail(`There is no benchmark "${name}". There are: ${NAMES.join(", ")}.`);
if (process.platform !== "linux") fail("The benchmarks read /proc, so they need Linux.");

const scratch = mkdtempSync(join(tmpdir(), "zencode-bench-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));
process.on("SIGINT", () => {}); // the benchmark gets it too, and its files must still be removed

function succeeds([program = "", ...rest]: readonly string[], stdio: "inherit" | "ignore" = "inherit"): boolean {
  const env = { PATH: process.env.PATH, BENCH_PATH: process.env.BENCH_PATH, HOME: scratch, TMPDIR: scratch };
  return spawnSync(program, rest, { cwd: ROOT, env, stdio }).status === 0;
}

for (const script of process.argv.includes("--no-build") ? [] : ["build", "build:binary"]) {
  if (!succeeds(["npm", "run", "--silent", "--no-update-notifier", script])) fail(`npm run ${script} failed.`);
}
const prefix = succeeds([...ISOLATED, "true"], "ignore") ? ISOLATED : [];
if (prefix.length === 0) console.error("Could not make a network namespace (unshare, ip), so no other agent is run.");
console.log(`${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GB, Linux ${release()}`);

/** The others start the built command. This one calls undo itself, so it is bundled as the product is. */
function undoCommands(): string[][] {
  const outfile = join(scratch, "undo.mjs");
  const entryPoints = [join(ROOT, "bench/undo.ts")];
  buildSync({ entryPoints, outfile, bundle: true, minify: true, format: "esm", platform: "node", target: "node20" });
  return [
    [join(ROOT, "node_modules/.bin/bun"), "--no-env-file", outfile],
    [process.execPath, outfile],
  ];
}

for (const command of name === "undo" ? undoCommands() : [[process.execPath, "--import", "tsx", `bench/${name}.ts`]]) {
  if (!succeeds([...prefix, ...command, ...args])) process.exitCode = 1;
}
