import {
  type ChildProcess,
  type ChildProcessByStdio,
  type ChildProcessWithoutNullStreams,
  type IOType,
  spawn,
} from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import type { Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../util/errors.ts";
import type { Env } from "./paths.ts";

const TERM_GRACE_MS = 500;
const KILL_GRACE_MS = 300;
const POLL_MS = 20;
const PROBE_MS = 20_000;
/** Process ids cannot go all the way round in this time. */
const YOUNG_MS = 1000;
export const SYSTEM_PATH = "/usr/bin:/bin:/run/current-system/sw/bin";

/**
 * Keeps the list of process groups that it is sent, and ends them when its input closes, which the kernel sees to
 * however the agent dies. Those that left their group are found by the variable `$1` in their environment.
 */
const WATCHDOG = `
trap '' HUP INT TERM
groups=' '
while read -r change group; do
  case $change in
    +) groups="$groups-$group " ;;
    -) groups="\${groups%% -$group *} \${groups#* -$group }" ;;
  esac
done
for signal in TERM KILL KILL; do
  strays=$(grep -lsz "^$1=" /proc/[0-9]*/environ | cut -d/ -f3)
  case $groups$strays in *[0-9]*) ;; *) exit ;; esac
  kill -s $signal -- $groups $strays
  sleep 0.3
done`;

/** A program with all that it has started. */
export interface ProcessGroup<Child extends ChildProcess = ChildProcessWithoutNullStreams> {
  /** Emits `error` if the program could not be started. */
  readonly child: Child;
  /** Whether any process of the group is left. */
  alive(): boolean;
  /** For a program that has only waited so far, and now begins its work. */
  wake(): void;
  /** TERM, then KILL for whatever is left. Takes under a second. */
  stop(): Promise<void>;
}

export interface SpawnOptions {
  cwd: string;
  env: Env;
}

/** Starts programs that have no terminal and cannot outlive this process. It costs nothing until the first one. */
export class ProcessGuard {
  readonly #mark = `ZENCODE_GUARD_${randomUUID().slice(0, 8)}`;
  readonly #groups = new Set<ProcessGroup<ChildProcess>>();
  #watchdog: ChildProcessByStdio<Writable, null, null> | undefined;
  #started = 0;
  #closed = false;

  /** Without `stdio`, all three are pipes. */
  spawn(program: string, args: readonly string[], options: SpawnOptions): ProcessGroup;
  spawn(program: string, args: readonly string[], options: SpawnOptions, stdio: IOType[]): ProcessGroup<ChildProcess>;
  spawn(
    program: string,
    args: readonly string[],
    { cwd, env }: SpawnOptions,
    stdio?: IOType[],
  ): ProcessGroup<ChildProcess> {
    if (this.#closed) throw new Error("The session has ended, so nothing more can be started.");
    this.#watchdog ??= startWatchdog(this.#mark);
    const watchdog = this.#watchdog.stdin;
    const serial = String(++this.#started);
    const child = spawn(program, args, { cwd, env: { ...env, [this.#mark]: serial }, detached: true, stdio });
    child.stdin?.on("error", () => {}); // a program may exit without reading its input
    const { pid } = child;
    if (pid === undefined) return { child, alive: () => false, wake() {}, stop: async () => {} };

    let startedAt = Date.now();
    const wake = (): void => {
      startedAt = Date.now();
    };
    let member: number | undefined;
    const alive = (): boolean => {
      if (!this.#groups.has(group)) return false;
      const hasExited = child.exitCode !== null || child.signalCode !== null;
      if (!hasExited) return true;
      member = memberOf(pid, member, Date.now() - startedAt < YOUNG_MS);
      if (member) return true;
      // The number may now be given to a stranger, so it is never signalled again.
      this.#groups.delete(group);
      watchdog.write(`- ${pid}\n`);
      return false;
    };
    const stop = (): Promise<void> =>
      end(() => [...(alive() ? [-pid] : []), ...marked(`${this.#mark}=${serial}\0`, pid)]);
    const group: ProcessGroup<ChildProcess> = { child, alive, wake, stop };
    this.#groups.add(group);
    watchdog.write(`+ ${pid}\n`);
    child.once("exit", alive);
    return group;
  }

  /** Runs a short program to see whether it works. Resolves to its complaint, or to undefined if it does. */
  async probe([program = "", ...args]: readonly string[]): Promise<string | undefined> {
    const { child, stop } = this.spawn(program, args, { cwd: "/", env: { PATH: SYSTEM_PATH } });
    const timer = setTimeout(stop, PROBE_MS);
    try {
      child.stdin.end();
      child.stdout.resume();
      const [[code], stderr] = await Promise.all([once(child, "close"), child.stderr.toArray()]);
      return code === 0 ? undefined : Buffer.concat(stderr).toString().trim() || `exit status ${code}`;
    } catch (error) {
      return messageOf(error);
    } finally {
      clearTimeout(timer);
    }
  }

  /** Ends everything that was started. */
  async close(): Promise<void> {
    this.#closed = true;
    if (!this.#watchdog) return;
    await Promise.all([...this.#groups].map((group) => group.stop()));
    await end(() => marked(`${this.#mark}=`));
    this.#watchdog.stdin.end();
  }
}

function startWatchdog(mark: string): ChildProcessByStdio<Writable, null, null> {
  const watchdog = spawn("/bin/sh", ["-c", WATCHDOG, "zencode-guardian", mark], {
    cwd: "/",
    env: { PATH: SYSTEM_PATH },
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
  });
  watchdog.on("error", () => {}).unref();
  watchdog.stdin.on("error", () => {});
  return watchdog;
}

async function end(targets: () => number[]): Promise<void> {
  let left = targets();
  for (const target of left) signal(target, "SIGTERM");
  const killAt = Date.now() + TERM_GRACE_MS;
  for (let kills = 0; left.length > 0 && kills < KILL_GRACE_MS / POLL_MS; ) {
    await sleep(POLL_MS);
    left = targets();
    if (Date.now() < killAt) continue;
    for (const target of left) signal(target, "SIGKILL");
    kills++;
  }
}

function signal(target: number, name: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(target, name);
  } catch {
    return false;
  }
}

/** Zombies do not count: in a container, nothing may ever collect them. `likely` saves a look at every process. */
function memberOf(group: number, likely: number | undefined, isYoung: boolean): number | undefined {
  if (!signal(-group, 0)) return undefined;
  if (process.platform !== "linux") return group;
  if (likely && groupOf(likely) === group) return likely;
  const ids = processIds();
  // Every sandboxed command leaves a zombie for a moment, so this is a part of each one's time.
  const least = isYoung && Number(procFile("sys/kernel", "ns_last_pid")) >= group ? group : 0;
  return ids.find((pid) => pid >= least && groupOf(pid) === group);
}

/** The processes outside `group` whose environment has this text. Only Linux tells. */
function marked(text: string, group?: number): number[] {
  if (process.platform !== "linux") return [];
  return processIds().filter((pid) => procFile(pid, "environ").includes(text) && groupOf(pid) !== group);
}

/** Undefined once the process has ended. */
function groupOf(pid: number): number | undefined {
  const stat = procFile(pid, "stat");
  const [state, , group] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return group && state !== "Z" ? Number(group) : undefined;
}

function processIds(): number[] {
  return readdirSync("/proc").map(Number).filter(Number.isInteger);
}

function procFile(folder: number | string, name: string): string {
  try {
    return readFileSync(`/proc/${folder}/${name}`, "latin1");
  } catch {
    return "";
  }
}
