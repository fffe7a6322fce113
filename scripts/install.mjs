// Installs what the lock file lists, unless it is there. Plain JavaScript, since nothing may be installed yet.
// All output goes to stderr, so that stdout holds only what the command after it prints.
import { spawnSync } from "node:child_process";
import { existsSync, lstatSync, readFileSync, statSync } from "node:fs";

/** @typedef {{ version?: string, dev?: boolean, optional?: boolean, peer?: boolean }} Package */

/** @param {string} message @returns {never} */
export function fail(message) {
  process.stderr.write(`zencode: ${message}\n`);
  process.exit(1);
}

/** @param {string[]} args @returns {void} */
export function npm(args) {
  // An outer npm passes its flags down through the environment, such as `-g`, and `--silent`, which would hide errors.
  const flags = ["--global=false", "--location=project", "--prefix=.", "--loglevel=error"];
  const { status, error } = spawnSync("npm", [...args, ...flags], { stdio: ["ignore", 2, 2] });
  if (status !== 0) fail(`"npm ${args.join(" ")}" failed in ${process.cwd()}. ${error?.message ?? "See above."}`);
}

/** @param {string} lockFile @returns {Record<string, Package>} */
export function packagesIn(lockFile) {
  return existsSync(lockFile) ? JSON.parse(readFileSync(lockFile, "utf8")).packages : {};
}

/** @returns {boolean} */
function needsInstall() {
  // A link leads to packages that another checkout owns, and `npm ci` would delete them.
  if (lstatSync("node_modules", { throwIfNoEntry: false })?.isSymbolicLink()) return false;
  // npm writes this file last, so an interrupted install has none.
  const installed = packagesIn("node_modules/.package-lock.json");
  return Object.entries(packagesIn("package-lock.json")).some(
    ([path, { version, optional, peer }]) => path && !optional && !peer && installed[path]?.version !== version,
  );
}

if (process.platform === "win32")
  fail("ZenCode does not run on Windows itself. Run it inside WSL 2: https://learn.microsoft.com/windows/wsl/install");

if (needsInstall()) {
  process.stderr.write("Installing ZenCode's dependencies. This is done once.\n");
  npm(["ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"]);
}

// Only Bun needs its install script, which puts the program in place of a small stub. npm 12 never runs it unasked.
const bun = statSync("node_modules/bun/bin/bun.exe", { throwIfNoEntry: false });
if (bun && bun.size < 1e6)
  spawnSync(process.execPath, ["install.js"], { cwd: "node_modules/bun", stdio: ["ignore", 2, 2] });
