import type { Env } from "./paths.ts";
import { Bun } from "./platform.ts";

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
type Exit = { ok: boolean; killed: boolean; output: Buffer };

/** Runs a program for its stdout. It rejects only when the signal fires. */
export async function runProgram(argv: string[], options: RunOptions): Promise<Ended> {
  const unstarted = (): Exit => ({ ok: false, killed: false, output: Buffer.alloc(0) });
  const { ok, killed, output } = await run(argv, options).catch(unstarted);
  options.signal?.throwIfAborted();
  return { ending: killed || output.length >= options.maxBuffer ? "slow" : ok ? "done" : "failed", output };
}

async function run(argv: string[], { input, onStart, ...options }: RunOptions): Promise<Exit> {
  // On Bun, `node:child_process` loads Node's streams, which is a tenth of a start.
  if (Bun) {
    const child = Bun.spawn(argv, { ...options, stdin: input, stderr: "ignore" });
    onStart?.(child.pid);
    const [{ buffer, byteOffset, length }, status] = await Promise.all([child.stdout.bytes(), child.exited]);
    return {
      ok: status === 0,
      killed: child.signalCode === "SIGTERM",
      output: Buffer.from(buffer, byteOffset, length),
    };
  }
  const { execFile } = process.getBuiltinModule("node:child_process");
  return new Promise((resolve) => {
    const child = execFile(argv[0] ?? "", argv.slice(1), { ...options, encoding: "buffer" }, (error, output) =>
      resolve({ ok: !error, killed: Boolean(error?.killed), output }),
    );
    if (child.pid) onStart?.(child.pid);
    child.stdin?.on("error", () => {}).end(input);
  });
}
