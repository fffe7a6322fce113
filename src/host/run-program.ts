import type { Env } from "./paths.ts";
import { Bun } from "./platform.ts";
import { within } from "./within.ts";

interface RunOptions {
  cwd: string;
  env: Env;
  timeout: number;
  maxBuffer: number;
  input?: Uint8Array;
  signal?: AbortSignal;
  onStart?(pid: number): void;
}

/** `slow` is for one that was stopped at either limit. */
type Ended = { ending: "done" | "failed" | "slow"; output: Buffer };

const NOTHING = Buffer.alloc(0);

/** Runs a program for its stdout. It rejects only when the signal fires. */
export async function runProgram(argv: string[], options: RunOptions): Promise<Ended> {
  const { ending, output } = await run(argv, options).catch((): Ended => ({ ending: "failed", output: NOTHING }));
  options.signal?.throwIfAborted();
  return { ending: output.length >= options.maxBuffer ? "slow" : ending, output };
}

async function run(argv: string[], { input, onStart, ...options }: RunOptions): Promise<Ended> {
  // On Bun, `node:child_process` loads Node's streams, which is a tenth of a start.
  if (Bun) {
    const { timeout, signal, ...rest } = options;
    const child = Bun.spawn(argv, { ...rest, stdin: input, stderr: "ignore" });
    onStart?.(child.pid);
    const ended = Promise.all([child.stdout.bytes(), child.exited]);
    // Bun's own limits would go on waiting for a grandchild that holds the pipe.
    if (!(await within(ended, timeout, signal))) {
      child.kill();
      return { ending: "slow", output: NOTHING };
    }
    const [{ buffer, byteOffset, length }, status] = await ended;
    return { ending: status === 0 ? "done" : "failed", output: Buffer.from(buffer, byteOffset, length) };
  }
  const { execFile } = process.getBuiltinModule("node:child_process");
  return new Promise((resolve) => {
    const child = execFile(argv[0] ?? "", argv.slice(1), { ...options, encoding: "buffer" }, (error, output) =>
      resolve({ ending: error?.killed ? "slow" : error ? "failed" : "done", output }),
    );
    if (child.pid) onStart?.(child.pid);
    child.stdin?.on("error", () => {}).end(input);
  });
}
