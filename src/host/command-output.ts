import { once } from "node:events";
import { delimiter } from "node:path";
import { safePath } from "./files.ts";
import type { Paths } from "./paths.ts";
import { ProcessGuard } from "./processes.ts";

const SECONDS = 60;
const KEPT_CHARS = 100_000;
const COMPLAINT_CHARS = 500;

/** What a shell command prints. It runs outside the sandbox, so it is never one of the model's. Throws if it fails. */
export async function outputOf(
  command: string,
  paths: Paths,
  { cwd = paths.home, signal }: { cwd?: string; signal?: AbortSignal | null },
): Promise<string> {
  const guard = new ProcessGuard();
  const late = AbortSignal.timeout(SECONDS * 1000);
  const env = { ...paths.env, PATH: safePath(paths).join(delimiter) };
  const printed = { stdout: "", stderr: "" };
  try {
    const { child } = guard.spawn("/bin/sh", ["-c", command], { cwd, env });
    child.stdin.end();
    for (const name of ["stdout", "stderr"] as const) {
      child[name].setEncoding("utf8").on("data", (text: string) => {
        printed[name] = (printed[name] + text).slice(0, KEPT_CHARS);
      });
    }
    const [code] = await once(child, "close", { signal: AbortSignal.any(signal ? [late, signal] : [late]) });
    if (code === 0) return printed.stdout;
    throw new Error(printed.stderr.trim().slice(0, COMPLAINT_CHARS) || `exit status ${code}`);
  } catch (error) {
    throw late.aborted ? new Error(`it did not end within ${SECONDS} s`) : error;
  } finally {
    await guard.close();
  }
}
