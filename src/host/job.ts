import type { Command } from "./command.ts";
import type { Confined, Confinement } from "./sandbox/sandbox.ts";
import { within } from "./within.ts";

export type JobInfo = { id: number; command: string; running: boolean; exitCode: number | null };

export interface Started extends Pick<Confined, "sweep" | "accept"> {
  text: string;
  command: Command;
  sandbox: Confinement | undefined;
}

/** A command that goes on after the call that started it. */
export class Job implements JobInfo {
  readonly id: number;
  readonly command: string;
  readonly sandbox: Confinement | undefined;
  /** Whether a result has said that it has ended. */
  reported = false;
  readonly #started: Started;
  readonly #ended: Promise<void>;
  readonly #reverted: string[] = [];
  #isSwept = false;

  constructor(id: number, started: Started) {
    this.id = id;
    this.command = started.text;
    this.sandbox = started.sandbox;
    this.#started = started;
    this.#ended = started.command.ended.then(() => this.sweep());
  }

  get running(): boolean {
    return this.#started.command.running;
  }

  get exitCode(): number | null {
    return this.running ? null : this.#started.command.exitCode;
  }

  /** The output since the last read. */
  read(): string {
    return [this.#started.command.read(), ...this.#reverted.splice(0).map((sentence) => `\n[${sentence}]`)].join("");
  }

  /** Returns when the job has ended, the time is up or the signal fires. */
  async wait(ms: number, signal: AbortSignal, progress?: (text: string) => void): Promise<void> {
    await this.#started.command.showing(progress, () => within(this.#ended, ms, signal));
  }

  async stop(): Promise<void> {
    await this.#started.command.stop();
    this.sweep();
  }

  /** Takes back what it has done so far to protected paths. */
  sweep(): void {
    if (!this.#isSwept) this.#reverted.push(...this.#started.sweep());
    this.#isSwept = !this.running;
  }

  accept(): void {
    this.#started.accept();
  }
}
