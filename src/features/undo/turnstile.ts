import { randomUUID } from "node:crypto";
import { readdirSync, renameSync, rmSync, unlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { makePrivateFolder, PRIVATE_FILE } from "../../host/files.ts";
import { orNothing, succeeds } from "../../host/look.ts";
import { codeOf } from "../../util/errors.ts";
import { type Pace, statAt } from "./disk.ts";

type Kind = "share" | "alone" | "idle";

const POLL_MS = 20;
/** A marker this old was left by a dead process, whatever has its id now. */
const STALE_MS = { share: 24 * 3600_000, alone: 5 * 60_000 };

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
  readonly #name = `${process.pid}-${randomUUID().slice(0, 8)}`;
  #shares = 0;
  #closed = false;

  constructor(folder: string) {
    this.#folder = folder;
  }

  /** One marker serves all of a session's shares. They must be asked for one at a time. */
  async share(pace: Pace): Promise<() => void> {
    const isFirst = this.#shares === 0;
    // Renaming a file costs less than making one, so between shares the marker is kept under another name.
    if (isFirst && !this.#rename("idle", "share")) this.#mark("share");
    this.#shares++;
    const release = (): void => {
      if (--this.#shares > 0) return;
      if (this.#closed || !this.#rename("share", "idle")) this.#unmark("share");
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
    this.#mark("alone");
    const release = (): void => this.#unmark("alone");
    if (this.#shares === 1 && this.#others().length === 0) return release;
    release();
    return undefined;
  }

  close(): void {
    this.#closed = true;
    this.#unmark("idle");
  }

  #path(kind: Kind): string {
    return `${this.#folder}/${this.#name}.${kind}`;
  }

  #mark(kind: Kind): void {
    makePrivateFolder(this.#folder);
    writeFileSync(this.#path(kind), "", { mode: PRIVATE_FILE });
  }

  #unmark(kind: Kind): void {
    orNothing(() => unlinkSync(this.#path(kind)));
  }

  #rename(from: Kind, to: Kind): boolean {
    return succeeds(() => renameSync(this.#path(from), this.#path(to)));
  }

  /** The markers of other sessions that are using the store. */
  #others(): string[] {
    return readdirSync(this.#folder).filter((name) => {
      if (name.startsWith(this.#name)) return false;
      const path = join(this.#folder, name);
      const stats = statAt(path);
      if (!stats) return false;
      const age = Date.now() - stats.ctimeMs;
      const live = isAlive(Number.parseInt(name, 10)) && age < STALE_MS[name.endsWith(".alone") ? "alone" : "share"];
      if (!live) rmSync(path, { force: true });
      return live && !name.endsWith(".idle");
    });
  }
}
