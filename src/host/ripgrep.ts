import { spawn } from "node:child_process";
import { messageOf } from "../util/errors.ts";
import { checkoutOf } from "./git-layout.ts";
import type { Paths } from "./paths.ts";
import { ripgrepPath } from "./ripgrep-path.ts";

const TIMEOUT_S = 60;
const COMPLAINT_CHARS = 2000;

interface RipgrepRun {
  /** A real path, and the folder that relative paths in `args` start from. */
  folder: string;
  args: readonly string[];
  /** What ends each record of the output. */
  separator: "\0" | "\n";
  /** Returning false ends the run early. */
  onRecord(record: string): boolean;
}

/** Runs ripgrep over dotfiles too, but not what is ignored, linked or in `.git`. Resolves to the start of its stderr. */
export async function ripgrep(paths: Paths, run: RipgrepRun, signal: AbortSignal): Promise<string> {
  const program = await ripgrepPath(paths).catch((error: unknown) => {
    throw new Error(`ripgrep is missing, so install ZenCode again. ${messageOf(error)}`);
  });
  signal.throwIfAborted();
  // Inside a repository this flag would let in a .gitignore from above its root, such as one for dotfiles in ~.
  const withoutGit = checkoutOf(run.folder) ? [] : ["--no-require-git"];
  const child = spawn(
    program,
    ["--no-config", "--hidden", "--glob=!.git", "--no-ignore-messages", "--no-mmap", ...withoutGit, ...run.args],
    {
      cwd: run.folder,
      // These two lead to the user's global ignore file.
      env: { HOME: paths.home, XDG_CONFIG_HOME: paths.env.XDG_CONFIG_HOME },
      stdio: ["ignore", "pipe", "pipe"],
      signal,
      timeout: TIMEOUT_S * 1000,
    },
  );
  let complaints = "";
  let unfinished = "";
  let wanted = true;
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    complaints = (complaints + text).slice(0, COMPLAINT_CHARS);
  });
  child.stdout.setEncoding("utf8").on("data", (text: string) => {
    const records = (unfinished + text).split(run.separator);
    unfinished = records.pop() ?? "";
    wanted &&= records.every((record) => run.onRecord(record));
    if (!wanted) child.kill();
  });
  return new Promise((resolve, reject) => {
    child.on("error", reject).on("close", (code, killedBy) => {
      // Its own statuses are 0 to 2, and any other must not pass for a search that found nothing.
      if (code && code > 2) return reject(new Error(`ripgrep could not run (exit status ${code}). ${complaints}`));
      if (!killedBy || !wanted) return resolve(complaints);
      const cause = child.killed ? `took over ${TIMEOUT_S} s` : `was ended by ${killedBy}`;
      reject(new Error(`ripgrep ${cause}. Give a narrower path.`));
    });
  });
}
