import { randomBytes } from "node:crypto";
import { readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { codeOf } from "../core/errors.ts";
import { makePrivateFolder, PRIVATE_FILE } from "../host/files.ts";
import { type Pace, statAt } from "./disk.ts";

const POLL_MS = 20;
/** A marker this old was left by a dead process, whatever has its id now. */
const STALE_MS = { share: 24 * 3600_000, alone: 5 * 60_000 };

type Kind = keyof typeof STALE_MS;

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

  constructor(folder: string) {
    this.#folder = folder;
  }

  async share(pace: Pace): Promise<() => void> {
    const { release } = this.#mark("share");
    try {
      while (this.#live().some((name) => name.endsWith(".alone"))) await setTimeout(POLL_MS).then(() => pace.rest());
      return release;
    } catch (error) {
      release();
      throw error;
    }
  }

  /** Never waits: undefined if anyone else is in. */
  alone(): (() => void) | undefined {
    const { name, release } = this.#mark("alone");
    if (this.#live().every((other) => other === name)) return release;
    release();
    return undefined;
  }

  #mark(kind: Kind): { name: string; release: () => void } {
    const name = `${process.pid}-${randomBytes(4).toString("hex")}.${kind}`;
    const path = join(this.#folder, name);
    makePrivateFolder(this.#folder);
    writeFileSync(path, "", { mode: PRIVATE_FILE });
    return { name, release: () => rmSync(path, { force: true }) };
  }

  #live(): string[] {
    return readdirSync(this.#folder).filter((name) => {
      const path = join(this.#folder, name);
      const age = Date.now() - (statAt(path)?.mtimeMs ?? 0);
      const live = isAlive(Number.parseInt(name, 10)) && age < STALE_MS[name.endsWith(".alone") ? "alone" : "share"];
      if (!live) rmSync(path, { force: true });
      return live;
    });
  }
}
