import { type FSWatcher, renameSync, rmSync, statSync, watch, writeFileSync } from "node:fs";
import { makePrivateFolder, PRIVATE_FILE } from "../../host/files.ts";
import { orNothing } from "../../host/look.ts";
import { within } from "../../host/within.ts";

const PATIENCE_MS = 200;

/**
 * A process gets its file events in order, so once it hears one of its own making it has heard all that came before.
 * Each ring gives a file a new name, so that no earlier event can pass for it.
 */
export class Bell {
  readonly #folder: string;
  #watcher: FSWatcher | undefined;
  #rings = 0;
  #onHeard: (() => void) | undefined;
  #rung: { byDisk: number; bySteadyClock: number } | undefined;

  /** The bell takes the folder over. Bun hands on events folder by folder, so any other in it could jump the queue. */
  constructor(folder: string) {
    this.#folder = folder;
  }

  /** Throws if the system has no watch to give. */
  hang(): void {
    if (this.#watcher) return;
    makePrivateFolder(this.#folder);
    writeFileSync(this.#path, "", { mode: PRIVATE_FILE });
    this.#watcher = watch(this.#folder, { persistent: false }, (_kind, name) => {
      if (name === this.#name) this.#onHeard?.();
    }).on("error", () => this.close());
  }

  /** False if it was not heard. */
  async ring(): Promise<boolean> {
    const heard = new Promise<void>((resolve) => {
      this.hang();
      this.#onHeard = resolve;
      const was = this.#path;
      this.#rings++;
      renameSync(was, this.#path);
      this.#rung = { byDisk: statSync(this.#path).ctimeMs, bySteadyClock: performance.now() };
    });
    if (await within(heard, PATIENCE_MS)) return true;
    this.close();
    return false;
  }

  /** A file time below this is from before the last ring, even if the clock has been set back since. */
  get rungAt(): number {
    const rung = this.#rung;
    return rung ? Math.min(rung.byDisk, Date.now() - (performance.now() - rung.bySteadyClock)) : 0;
  }

  close(): void {
    this.#watcher?.close();
    this.#watcher = undefined;
    orNothing(() => rmSync(this.#folder, { recursive: true }));
  }

  get #name(): string {
    return `${this.#rings}`;
  }

  get #path(): string {
    return `${this.#folder}/${this.#name}`;
  }
}
