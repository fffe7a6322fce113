// Builds the package after `npm ci`, before `npm pack`, and during an install from a git URL.
// It is plain JavaScript because in the last case npm runs it with no dependency installed.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, lstatSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { join } from "node:path";

const { npm_config_global: isGlobal, npm_config_location: location, npm_config_global_prefix: prefix } = process.env;

/** @param {string[]} args @returns {void} */
function npm(args) {
  // An outer `npm install -g` passes its flags down through the environment.
  execFileSync("npm", [...args, "--global=false", "--location=project", "--prefix=."], { stdio: ["ignore", 2, 2] });
}

/**
 * For a global install from git, npm links the package to a temporary clone that it then deletes.
 * A real folder in the link's place gives npm something to install into.
 * @param {string} installed @returns {void}
 */
function replaceLink(installed) {
  const linksHere =
    lstatSync(installed, { throwIfNoEntry: false })?.isSymbolicLink() &&
    existsSync(installed) &&
    realpathSync(installed) === realpathSync(".");
  if (!linksHere || !/[\\/]git-clone[^\\/]*$/.test(realpathSync("."))) return;
  rmSync(installed);
  /** @type {{ packages: Record<string, { dev?: boolean }> }} */
  const lock = JSON.parse(readFileSync("package-lock.json", "utf8"));
  const runtime = Object.entries(lock.packages).flatMap(([path, { dev }]) =>
    path && !dev && existsSync(path) ? [path] : [],
  );
  for (const path of ["package.json", "dist", ...runtime]) cpSync(path, join(installed, path), { recursive: true });
}

if (!existsSync("node_modules/.bin/tsx")) npm(["ci", "--include=dev", "--ignore-scripts"]);
npm(["run", "build"]);
if (prefix && (isGlobal === "true" || location === "global")) replaceLink(join(prefix, "lib/node_modules/zencode"));
