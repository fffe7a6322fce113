import type { Env } from "./paths.ts";
import { Bun } from "./platform.ts";

interface RunOptions {
  cwd: string;
  env: Env;
  timeout: number;
  maxBuffer: number;
  signal: AbortSignal | undefined;
}

/** `stopped` says that a limit or the signal ended it. */
type Ending = { ok: boolean; stopped: boolean; output: Buffer };

/** Runs a program for its stdout. On Bun, `node:child_process` loads Node's streams, which is a tenth of a start. */
export function runProgram(
  [program = "", ...args]: readonly string[],
  options: RunOptions,
  input: Uint8Array | undefined,
  onStart: (pid: number) => void,
): Promise<Ending> {
  return new Promise((resolve, reject) => {
    if (Bun) {
      const child = Bun.spawn([program, ...args], { ...options, stdin: input, stderr: "ignore" });
      Promise.all([child.stdout.bytes(), child.exited]).then(([{ buffer, byteOffset, length }, status]) => {
        const output = Buffer.from(buffer, byteOffset, length);
        resolve({ ok: status === 0, stopped: child.signalCode === "SIGTERM", output });
      }, reject);
      return onStart(child.pid);
    }
    const { execFile } = process.getBuiltinModule("node:child_process");
    const child = execFile(program, args, { ...options, encoding: "buffer" }, (error, output) =>
      resolve({ ok: !error, stopped: Boolean(error?.killed), output }),
    );
    child.stdin?.on("error", () => {}).end(input);
    if (child.pid) onStart(child.pid);
  });
}
