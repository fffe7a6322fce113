import type { ChildProcess } from "node:child_process";
import { constants } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import { messageOf } from "../util/errors.ts";
import { firstFew } from "../util/words.ts";
import { maskAll, masking, replacing, type TextSink } from "./mask.ts";
import { Capture } from "./output.ts";
import type { ProcessGroup } from "./processes.ts";
import type { Relay } from "./relay.ts";
import type { Confined, Confinement, Launch } from "./sandbox/sandbox.ts";
import { within } from "./within.ts";

const POLL_MS = 250;
const DRAIN_MS = 150;
const PAUSE_MS = 400;
const NOT_STARTED = 127;
const PROGRESS_MS = 50;
const PROGRESS_LENGTH = 8_000;
const RECENT_LENGTH = 32_000;
const FILES_NAMED = 5;

const [CTRL_C, CTRL_D] = ["\x03", "\x04"];

/** What a job reads what is typed from. */
export type InputKind = "pipe" | "terminal";

export type JobInfo = { id: number; command: string; running: boolean; exitCode: number | null };

export interface CommandSetup extends Launch, Partial<Pick<Confined, "revert" | "accept" | "release">> {
  command: string;
  sandbox: Confinement | undefined;
  input: InputKind | undefined;
  /** Keys and secrets, which are masked before the output goes anywhere. */
  keys: readonly string[];
  limit: number;
  outputDir: string;
  warn(text: string): void;
}

/** One running shell command and its output. It is a job if it goes on after the call that started it. */
export class Command implements JobInfo {
  /** Given when it becomes a job. */
  id = 0;
  /** Whether a result has said that the job has ended. */
  reported = false;
  stopped = false;
  /** Whether the shell, or anything that it started, still runs. */
  running = true;
  /** Null while the shell runs. A signal counts as 128 plus its number. */
  shellStatus: number | null = null;
  readonly command: string;
  readonly sandbox: Confinement | undefined;
  /** In order: the shell has exited, no process is left, and the sandbox has checked what they did. */
  readonly exited: Promise<void>;
  readonly gone: Promise<void>;
  readonly ended: Promise<void>;
  /** What the sandbox took back and no result has told yet, a sentence for each path. */
  readonly reverted: string[] = [];
  readonly #setup: CommandSetup;
  readonly #group: ProcessGroup<ChildProcess>;
  #unread: Capture;
  #recent = "";
  #printedAt = 0;
  #listener: TextSink | undefined;
  #reverting: Promise<void> = Promise.resolve();
  #finishing: Promise<void> | undefined;

  constructor({ id, group }: Relay, setup: CommandSetup) {
    this.command = setup.command;
    this.sandbox = setup.sandbox;
    this.#setup = setup;
    this.#unread = new Capture(setup.limit, setup.outputDir);
    this.#group = group;
    const { child } = group;
    const output = masking(setup.keys, (text) => {
      this.#unread.write(text);
      this.#recent = (this.#recent + text).slice(-RECENT_LENGTH);
      this.#printedAt = performance.now();
      this.#listener?.write(text);
    });

    let closed!: Promise<void>;
    this.exited = new Promise((resolve) => {
      const exit = (code: number): void => {
        output.flush();
        this.shellStatus ??= code;
        child.stdin?.end(); // or the `cat` that passes it on would keep the job alive
        resolve();
      };
      const relayed = splitStatus(id, output.write, exit);
      child.stdout?.setEncoding("utf8").on("data", relayed.write);
      child.on("error", (error) => output.write(`The command could not be started in ${setup.cwd}: ${error.message}`));
      closed = new Promise((done) => {
        child.once("close", (code, signal) => {
          relayed.flush();
          exit(signal ? 128 + constants.signals[signal] : code === null || code < 0 ? NOT_STARTED : code);
          done();
        });
      });
    });
    this.gone = closed.then(async () => {
      while (this.#group.alive()) await sleep(POLL_MS);
    });
    this.ended = this.gone.then(() => this.#finish());
  }

  get exitCode(): number | null {
    return this.running ? null : this.shellStatus;
  }

  /** The file with all that the next read will give only the ends of. */
  get outputFile(): string | undefined {
    return this.#unread.path;
  }

  /** Whether it may be waiting for input, as `rg word` does when its stdin is a pipe. */
  get isSilentWithInput(): boolean {
    return this.running && !this.#recent && Boolean(this.#group.child.stdin?.writable);
  }

  /** The output since the last read. */
  read(): string {
    const printed = this.#unread.text();
    const text = this.#setup.input === "terminal" ? printed.replace(/\r+\n/g, "\n") : printed;
    this.#unread = new Capture(this.#setup.limit, this.#setup.outputDir);
    return this.#readable(text);
  }

  /** The end of its output, for the user. The next read still gives it. */
  recent(): string {
    return this.#readable(this.#recent);
  }

  #readable(text: string): string {
    // Masked again, because colour codes can stand in the middle of a key.
    return maskAll(stripVTControlCharacters(text), this.#setup.keys).replace(/\0+/g, "␀");
  }

  /** Sends the output to `progress` for as long as `work` takes. */
  async showing<T>(progress: ((text: string) => void) | undefined, work: () => Promise<T>): Promise<T> {
    const listener = progress && throttling(progress);
    this.#listener = listener;
    try {
      return await work();
    } finally {
      this.#listener = undefined;
      listener?.flush();
    }
  }

  /** Returns when it has ended, the time is up or the signal fires. */
  async wait(ms: number, signal: AbortSignal, progress?: (text: string) => void): Promise<void> {
    await this.showing(progress, () => within(this.ended, ms, signal));
  }

  /** The same, but also once it has printed something and then nothing for a moment. */
  async waitForPause(ms: number, signal: AbortSignal, progress?: (text: string) => void): Promise<void> {
    const start = performance.now();
    const hasPaused = (): boolean => this.#printedAt > start && performance.now() - this.#printedAt > PAUSE_MS;
    await this.showing(progress, async () => {
      while (this.running && !signal.aborted && !hasPaused() && performance.now() - start < ms) {
        await within(this.ended, PROGRESS_MS, signal);
      }
    });
  }

  /** Sends keys, as a person would type them. Throws if it cannot take them. */
  type(text: string): void {
    const { stdin } = this.#group.child;
    const { input } = this.#setup;
    if (!stdin?.writable) throw new Error(`Job ${this.id} takes no input. Start it with background: true.`);
    if (input === "terminal")
      stdin.write(text.replace(/\r?\n/g, "\r")); // which is what Enter sends
    else if (text.includes(CTRL_C)) throw new Error("Ctrl+C needs a job with tty: true. Use stop.");
    else if (text.endsWith(CTRL_D)) stdin.end(text.slice(0, -1));
    else stdin.write(text);
  }

  async stop(): Promise<void> {
    this.stopped = true;
    await this.#group.stop();
    if (!(await within(this.gone, DRAIN_MS))) {
      // A process that could not be found or killed still holds the pipe.
      this.#group.child.stdout?.destroy();
      await within(this.exited, DRAIN_MS);
    }
    await this.#finish();
  }

  /** Takes back what it has done so far to protected paths. */
  revert(): Promise<void> {
    if (this.#finishing) return this.#finishing;
    const { revert, warn } = this.#setup;
    this.#reverting = this.#reverting
      .then(async () => {
        const { takenBack = [], checkedOut = [] } = (await revert?.()) ?? {};
        this.reverted.push(...takenBack);
        // The user is told too, since the change may have been theirs.
        for (const sentence of takenBack) warn(`While a sandboxed command ran: ${sentence}`);
        if (checkedOut.length > 0) warn(`Git changed hooks or settings: ${firstFew(checkedOut, FILES_NAMED)}.`);
      })
      .catch((error: unknown) => warn(`Protected paths could not be checked after a command: ${messageOf(error)}`));
    return this.#reverting;
  }

  #finish(): Promise<void> {
    this.#finishing ??= this.revert().then(async () => {
      await this.#setup.release?.();
      this.running = false;
    });
    return this.#finishing;
  }

  /** Makes `revert` leave alone whatever has changed so far. */
  accept(): void {
    this.#setup.accept?.();
  }
}

/** Takes the exit status that the relay wrote out of the output. */
function splitStatus(id: string, onText: (text: string) => void, onStatus: (status: number) => void): TextSink {
  let digits: string | undefined;
  const begin = (): string => {
    digits = "";
    return "";
  };
  return replacing([`\x01${id}`], begin, (text) => {
    if (digits === undefined) return onText(text);
    digits += text;
    const end = digits.indexOf(";");
    if (end < 0) return;
    const [status, rest] = [digits.slice(0, end), digits.slice(end + 1)];
    digits = undefined;
    onStatus(Number(status));
    onText(rest);
  });
}

/** Passes text on a few times a second. Of a flood, only the newest gets through. */
function throttling(next: (text: string) => void): TextSink {
  let pending = "";
  let timer: NodeJS.Timeout | undefined;
  function flush(): void {
    clearTimeout(timer);
    const text = pending.replace(/^[\udc00-\udfff]/, "");
    [pending, timer] = ["", undefined];
    if (text) next(text);
  }
  return {
    write(text) {
      pending = (pending + text.slice(-PROGRESS_LENGTH)).slice(-PROGRESS_LENGTH);
      timer ??= setTimeout(flush, PROGRESS_MS);
    },
    flush,
  };
}
