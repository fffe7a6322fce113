// How a command's processes are started.

import type { ChildProcess } from "node:child_process";
import { randomUUID } from "node:crypto";
import { statSync } from "node:fs";
import { orNothing } from "./files.ts";
import type { Env } from "./paths.ts";
import type { ProcessGroup, ProcessGuard } from "./processes.ts";
import type { Launch } from "./sandbox/sandbox.ts";

/**
 * Node's pipes are sockets, on which `> /dev/stderr` fails, so `cat` puts a real pipe between. Both streams share it,
 * which keeps them in order. `$0` and the exit status follow the output down it, so that the end of the command's own
 * output is known exactly, even while a child holds the pipe open. `input` is the start of that pipeline.
 */
const script = (input: string): string => `
trap : TERM; exec 2>&1
${input} { trap : TERM; (exec "$@" 2>&1); status=$?; printf '\\001%s%s;' "$0" "$status"; } 2>/dev/null |
{ trap '' TERM; PATH=/usr/bin:/bin:$PATH; LC_ALL=C exec cat; }`;
/** A real pipe here too: on a socket, bash takes itself for a remote shell and runs ~/.bashrc. */
const PIPED_INPUT = "PATH=/usr/bin:/bin:$PATH cat 2>/dev/null |";

/** Bash's arguments for reading its command from stdin. One that lacks its closing NUL was cut off, and is not run. */
export const AWAIT_COMMAND: readonly string[] = [
  ...["--norc", "-c"],
  'IFS= read -rd "" BASH_EXECUTION_STRING || exit; exec </dev/null; SECONDS=0; eval -- "$BASH_EXECUTION_STRING"',
];

/** Bash reads it a byte at a time. */
const LONGEST_AWAITED = 4096;

/** With BASH_ENV, a shell runs a file of the user's as it starts, so it must not start early. */
export function canAwait(command: string, env: Env): boolean {
  return command.length <= LONGEST_AWAITED && !env.BASH_ENV;
}

/** `id` marks the exit status in its output. */
export type Relay = { id: string; group: ProcessGroup<ChildProcess> };

export function startRelay(guard: ProcessGuard, launch: Launch, stdin: "none" | "typed" | "command"): Relay {
  const id = randomUUID();
  const args = ["-c", script(stdin === "typed" ? PIPED_INPUT : ""), id, ...launch.argv];
  return { id, group: guard.spawn("/bin/sh", args, launch, [stdin === "none" ? "ignore" : "pipe", "pipe", "ignore"]) };
}

/** Starts the next command's shell ahead of time, since a sandbox and bash take longer to start than most reads to run. */
export class SpareShell {
  readonly #guard: ProcessGuard;
  #last: Launch | undefined;
  #runs = 0;
  #spare: { relay: Relay; key: string } | undefined;

  constructor(guard: ProcessGuard) {
    this.#guard = guard;
  }

  /** Uses the spare if it is just what a new one would be. `launch` must end in `AWAIT_COMMAND`. */
  run(launch: Launch, command: string): Relay {
    const child = this.#spare?.relay.group.child;
    const isWaiting = child?.pid && (child.exitCode ?? child.signalCode) === null;
    if (!isWaiting || this.#spare?.key !== keyOf(launch)) this.#end();
    const relay = this.#spare?.relay ?? startRelay(this.#guard, launch, "command");
    [this.#spare, this.#last] = [undefined, launch];
    this.#runs++;
    relay.group.wake();
    relay.group.child.stdin?.end(`${command}\0\0`); // in some locales, bash takes the first NUL for half a character
    return relay;
  }

  /** Starts one like the last that was run. After a lone command, it would too often go to waste. */
  start(): void {
    if (this.#spare || !this.#last || this.#runs < 2) return;
    this.#spare = { key: keyOf(this.#last), relay: startRelay(this.#guard, this.#last, "command") };
    this.#spare.relay.group.child.on("error", () => {});
  }

  drop(): void {
    this.#runs = 0;
    this.#end();
  }

  #end(): void {
    const group = this.#spare?.relay.group;
    this.#spare = undefined;
    group?.child.stdin?.end();
    group?.child.stdout?.resume();
    group?.child.once("close", () => group.alive() && group.stop());
  }
}

/** A mount covers a file and not its name, so a shell is of no use once any path that it was given leads to another. */
function keyOf({ argv, cwd, env }: Launch): string {
  const paths = new Set([cwd, ...argv.flatMap((arg) => /^(?:--\w+=)?(\/.*)/s.exec(arg)?.[1] ?? [])]);
  const identities = [...paths].map((path) => {
    const stats = orNothing(() => statSync(path));
    return stats && [stats.dev, stats.ino, stats.isFile() ? stats.ctimeMs : stats.birthtimeMs];
  });
  return JSON.stringify([argv, cwd, env, identities]);
}
