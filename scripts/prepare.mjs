// Builds the package after `npm ci`, before `npm pack`, and during an install from a git URL.
// It is plain JavaScript because in the last case npm runs it with no dependency installed.
import { cpSync, existsSync, lstatSync, realpathSync, rmSync } from "node:fs";
import { join } from "node:path";
import { npm, packagesIn } from "./install.mjs";

const { npm_config_global: isGlobal, npm_config_location: location, npm_config_global_prefix: prefix } = process.env;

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
  const runtime = Object.entries(packagesIn("package-lock.json")).flatMap(([path, { dev }]) =>
    path && !dev && existsSync(path) ? [path] : [],
  );
  for (const path of ["package.json", "dist", ...runtime]) cpSync(path, join(installed, path), { recursive: true });
}

npm(["run", "build"]);
if (prefix && (isGlobal === "true" || location === "global")) replaceLink(join(prefix, "lib/node_modules/zencode"));
