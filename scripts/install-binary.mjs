// `npm run install:binary [-- FOLDER]`: puts the binary that was just built in FOLDER, by default ~/.local/bin.
import { copyFileSync, existsSync, mkdirSync, realpathSync, renameSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { fail } from "./install.mjs";

const [given = join(homedir(), ".local/bin"), ...others] = process.argv.slice(2);
if (given.startsWith("-") || others.length > 0) fail("Use it as: npm run install:binary -- FOLDER");
const folder = resolve(process.env.INIT_CWD ?? ".", given);
const installed = join(folder, "zencode");

try {
  mkdirSync(folder, { recursive: true });
  // A program that is running cannot be written over, but it can be replaced.
  copyFileSync("release/zencode", `${installed}.new`);
  renameSync(`${installed}.new`, installed);
} catch (error) {
  fail(
    `Could not write ${installed} (${error instanceof Error ? error.message : error}). Name another folder: npm run install:binary -- FOLDER`,
  );
}

console.log(`Installed ${installed}`);
const found = (process.env.PATH ?? "")
  .split(delimiter)
  .map((place) => join(place, "zencode"))
  .find(existsSync);
if (!found || realpathSync(found) !== realpathSync(installed)) {
  console.log(found ? `${found} comes before it on your PATH.` : "That folder is not on your PATH.");
  console.log(`Add this to your shell's profile: export PATH="${folder}:$PATH"`);
}
