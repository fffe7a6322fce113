// `npm start`: installs and builds if need be, then runs ZenCode as if it had been typed where npm was.
import { spawn } from "node:child_process";
import { existsSync, lstatSync, mkdirSync, readdirSync } from "node:fs";
import { constants } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { isatty } from "node:tty";
import { fail, npm } from "./install.mjs";

const CLI = resolve("dist/cli.js");
/** What npm sets about this checkout and this run. The agent's own npm commands would obey some of it. */
const NPM_VARIABLE = /^(INIT_CWD|npm_(?!config_).*|npm_config_((local_|global_)?prefix|loglevel|omit_lockfile_.*))$/;

/** Folders count too, as their time tells of a file that was deleted. @returns {boolean} */
function needsBuild() {
  if (!existsSync(CLI)) return true;
  const built = lstatSync(CLI).mtimeMs;
  const sources = ["src", "scripts"].flatMap((folder) => [
    folder,
    ...readdirSync(folder, { recursive: true, encoding: "utf8" }).map((path) => join(folder, path)),
  ]);
  return ["package.json", "package-lock.json", ...sources].some((path) => lstatSync(path).mtimeMs > built);
}

/**
 * Makes the folder that `-C` names, so that a first try takes one command.
 * @param {string[]} args @param {string} from @returns {void}
 */
function makeWorkspace(args, from) {
  const flags = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
  const words = flags.flatMap((arg) => (arg.startsWith("--cwd=") ? ["--cwd", arg.slice("--cwd=".length)] : [arg]));
  const named = words.findLast((_, at) => words[at - 1] === "-C" || words[at - 1] === "--cwd");
  if (!named || named.startsWith("-")) return;
  const folder = resolve(from, named);
  if (existsSync(folder)) return;
  try {
    mkdirSync(folder, { recursive: true });
  } catch (error) {
    fail(`The workspace ${folder} cannot be made: ${error instanceof Error ? error.message : error}`);
  }
  process.stderr.write(`Made the folder ${folder}\n`);
}

/** @param {string} from @returns {NodeJS.ProcessEnv} */
function userEnvironment(from) {
  const kept = Object.entries(process.env).filter(([name]) => !NPM_VARIABLE.test(name));
  // npm puts this checkout's programs, such as `tsc`, before the user's. Its last addition is `node-gyp-bin`.
  const folders = (process.env.PATH ?? "").split(delimiter);
  const own = folders.slice(folders.findIndex((folder) => folder.endsWith("node-gyp-bin")) + 1);
  return { ...Object.fromEntries(kept), PATH: own.join(delimiter), PWD: from };
}

if (needsBuild()) {
  process.stderr.write("Building ZenCode.\n");
  npm(["run", "build"]);
}
const from = process.env.INIT_CWD ?? process.cwd();
const args = process.argv.slice(2);
makeWorkspace(args, from);

const zencode = spawn(process.execPath, [CLI, ...args], { cwd: from, env: userEnvironment(from), stdio: "inherit" });
// A terminal sends Ctrl+C to ZenCode itself. The copy that npm passes on would count as a second one, and quit at once.
process.on("SIGINT", () => [0, 1, 2].some(isatty) || zencode.kill("SIGINT"));
process.on("SIGTERM", () => zencode.kill("SIGTERM"));
zencode.on("exit", (status, signal) => process.exit(signal ? 128 + constants.signals[signal] : status));
