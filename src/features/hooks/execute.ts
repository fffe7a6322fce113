import { findProgram } from "../../host/files.ts";
import type { Paths } from "../../host/paths.ts";
import type { Shell } from "../../host/shell.ts";
import { within } from "../../host/within.ts";
import type { Hook } from "./config.ts";

const OUTPUT_MB = 8;
/** How long its output may stay open after it exits, held by something that it left running. */
const DRAIN_MS = 1000;

/** `failure` ends a sentence that says why there is no exit code. */
export type Exit = { code: number; stdout: string; stderr: string } | { failure: string };

/** Runs one hook, unconfined and without provider keys. Rejects only if the signal fires. */
export async function execute(
  { paths, shell }: { paths: Paths; shell: Shell },
  hook: Hook,
  input: string,
  signal: AbortSignal,
): Promise<Exit> {
  signal.throwIfAborted();
  if (hook.command.includes("\0")) return { failure: "has a NUL character in it" };
  const { workspace } = paths;
  const env = { ...shell.env(), PWD: workspace, CLAUDE_PROJECT_DIR: workspace };
  // Node's pipes are sockets, on which `> /dev/stderr` and `< /dev/stdin` fail, so `cat` puts real ones between.
  const relay = 'exec "$0" -c -- "$1" < <(exec cat 2>/dev/null) > >(exec cat) 2> >(exec cat >&2)';
  const bash = findProgram(paths, "bash");
  const args = bash ? ["--norc", "-c", relay, bash, hook.command] : ["-c", "--", hook.command];
  const group = await shell.spawn(bash ?? "/bin/sh", args, { env });
  const { child } = group;
  const closed = new Promise((resolve) => child.once("close", resolve));
  const output = { stdout: "", stderr: "" };
  let failure: string | undefined;
  const ended = new Promise<void>((resolve) => {
    const fail = (why: string): void => {
      failure ??= why;
      resolve();
    };
    for (const name of ["stdout", "stderr"] as const) {
      child[name].setEncoding("utf8").on("data", (text: string) => {
        if (output[name].length < OUTPUT_MB << 20) output[name] += text;
        else fail(`printed more than ${OUTPUT_MB} MB, and was stopped`);
      });
    }
    child.once("error", (error) => fail(`could not be started (${error.message})`));
    child.once("exit", (_code, name) => (name ? fail(`was ended by ${name}`) : resolve()));
  });
  child.stdin.end(input);

  if (!(await within(ended, hook.seconds * 1000, signal)))
    failure = `took more than ${hook.seconds} s, and was stopped`;
  if (failure) await group.stop();
  else await within(closed, DRAIN_MS);
  // What it left running, such as a sound or a server, goes on until the session ends, and is not listened to.
  for (const stream of [child.stdout, child.stderr]) stream.removeAllListeners("data").resume();
  signal.throwIfAborted();
  return failure ? { failure } : { code: child.exitCode ?? 1, ...output };
}
