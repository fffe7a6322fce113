import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";
import { orNothing } from "../../src/host/files.ts";

const TICK_MS = 10;
/** The flag of a copy that has yet to start its own program, and so only shares its parent's memory. */
const FORKED = 0x40;
/** Positions in /proc/PID/stat, counted from the field after the name. */
const [STATE, FLAGS, OWN_TICKS, CHILD_TICKS] = [0, 6, 11, 13];

const textOf = (path: string): string => orNothing(() => readFileSync(`/proc/${path}`, "latin1")) ?? "";
const sum = (values: readonly (number | string)[]): number => values.reduce<number>((all, one) => all + Number(one), 0);
const statOf = (pid: number): string[] =>
  textOf(`${pid}/stat`)
    .replace(/^.*\) /s, "")
    .split(" ");
const megabytes = (pid: number, field: string): number =>
  Number(new RegExp(`${field}:\\s+(\\d+)`).exec(textOf(`${pid}/status`))?.[1] ?? 0) / 1024;

function descendants(pid: number): number[] {
  const threads = orNothing(() => readdirSync(`/proc/${pid}/task`)) ?? [];
  const children = threads.flatMap((thread) => textOf(`${pid}/task/${thread}/children`).match(/\d+/g) ?? []);
  return children.map(Number).flatMap((child) => [child, ...descendants(child)]);
}

/** The time that the machine's cores were busy or withheld, less what this process used itself. */
function busyMs(): number {
  const [, user, nice, system, , , ...rest] = textOf("stat").split(/\s+/, 9);
  const own = process.cpuUsage();
  return sum([user ?? 0, nice ?? 0, system ?? 0, ...rest]) * TICK_MS - (own.user + own.system) / 1000;
}

/** Measures all the processes that this one starts from now on, and theirs. */
export class Meter {
  peakMb = 0;
  readonly #earlier = new Set(descendants(process.pid));
  readonly #start = { cpu: this.#cpuSoFar(), busy: busyMs(), at: performance.now() };

  cpuMs(): number {
    return this.#cpuSoFar() - this.#start.cpu;
  }

  /** Resident memory, added up. Each call also brings `peakMb` up to date. */
  residentMb(): number {
    const pids = this.#pids().filter((pid) => (Number(statOf(pid)[FLAGS]) & FORKED) === 0);
    const now = sum(pids.map((pid) => megabytes(pid, "VmRSS")));
    this.peakMb = Math.max(this.peakMb, now, ...pids.map((pid) => megabytes(pid, "VmHWM")));
    return now;
  }

  /** How many cores were busy with something else. */
  otherLoad(): number {
    return Math.max(0, busyMs() - this.#start.busy - this.cpuMs()) / (performance.now() - this.#start.at);
  }

  async killAll(): Promise<void> {
    const living = (): number[] => this.#pids().filter((pid) => statOf(pid)[STATE] !== "Z");
    for (let left = living(); left.length > 0; left = living()) {
      for (const pid of left) orNothing(() => process.kill(pid, "SIGKILL"));
      await pause(10);
    }
  }

  #pids(): number[] {
    return descendants(process.pid).filter((pid) => !this.#earlier.has(pid));
  }

  #cpuSoFar(): number {
    const ended = statOf(process.pid).slice(CHILD_TICKS, CHILD_TICKS + 2);
    return sum([...ended, ...this.#pids().flatMap((pid) => statOf(pid).slice(OWN_TICKS, CHILD_TICKS + 2))]) * TICK_MS;
  }
}
