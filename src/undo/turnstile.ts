import { randomUUID } from "node:crypto";
import { readdirSync, rmSync, unlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { codeOf } from "../core/errors.ts";
import { makePrivateFolder, PRIVATE_FILE } from "../host/files.ts";
import { orNothing } from "../host/look.ts";
import { type Pace, statAt } from "./disk.ts";

const POLL_MS = 20;
/** A marker this old was left by a dead process, whatever has its id now. */
const STALE_MS = { share: 24 * 3600_000, alone: 5 * 60_000 };

type Kind = keyof typeof STALE_MS;
type Marker = { name: string; release(): void };

export function isAlive(pid: number): boolean {
  try {
    return pid > 0 && process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === "EPERM";
  }
}

/**
 * Many sessions may use the store at once, but the one that prunes must be alone.
 * Each puts down its marker before it looks for others, so of two that race at least one sees the other.
 */
export class Turnstile {
  readonly #folder: string;
  #shares = 0;
  #shared: Marker | undefined;

  constructor(folder: string) {
    this.#folder = folder;
  }

  /** One marker serves all of a session's shares. They must be asked for one at a time. */
  async share(pace: Pace): Promise<() => void> {
    const isFirst = this.#shares === 0;
    if (isFirst) this.#shared = this.#mark("share");
    this.#shares++;
    const release = (): void => {
      if (--this.#shares === 0) this.#shared?.release();
    };
    try {
      while (isFirst && this.#others().some((name) => name.endsWith(".alone"))) {
        await setTimeout(POLL_MS).then(() => pace.rest());
      }
      return release;
    } catch (error) {
      release();
      throw error;
    }
  }

  /** For the holder of a share. It never waits: undefined if anyone else has one. */
  alone(): (() => void) | undefined {
    const { name, release } = this.#mark("alone");
    if (this.#shares === 1 && this.#others().every((other) => other === name)) return release;
    release();
    return undefined;
  }

  #mark(kind: Kind): Marker {
    const name = `${process.pid}-${randomUUID().slice(0, 8)}.${kind}`;
    const path = join(this.#folder, name);
    makePrivateFolder(this.#folder);
    writeFileSync(path, "", { mode: PRIVATE_FILE });
    return { name, release: () => orNothing(() => unlinkSync(path)) };
  }

  #others(): string[] {
    return readdirSync(this.#folder).filter((name) => {
      if (name === this.#shared?.name) return false;
      const path = join(this.#folder, name);
      const age = Date.now() - (statAt(path)?.mtimeMs ?? 0);
      const live = isAlive(Number.parseInt(name, 10)) && age < STALE_MS[name.endsWith(".alone") ? "alone" : "share"];
      if (!live) rmSync(path, { force: true });
      return live;
    });
  }
}
