import { once } from "node:events";
import { messageOf } from "../../util/errors.ts";
import type { SandboxNeeds } from "./sandbox.ts";

const TRIAL_MS = 20_000;

export type Trial = { ok: true; stdout: Buffer } | { ok: false; complaint: string };

/** Runs one of the sandbox's own short programs. */
export async function trial(
  { guard, paths }: SandboxNeeds,
  [program = "", ...args]: readonly string[],
): Promise<Trial> {
  const group = guard.spawn(program, args, { cwd: "/", env: { PATH: paths.env.PATH, HOME: paths.home } });
  const { child } = group;
  const timer = setTimeout(group.stop, TRIAL_MS);
  try {
    child.stdin.end();
    const [[code], stdout, stderr] = await Promise.all([
      once(child, "close"),
      child.stdout.toArray(),
      child.stderr.toArray(),
    ]);
    if (code === 0) return { ok: true, stdout: Buffer.concat(stdout) };
    return { ok: false, complaint: Buffer.concat(stderr).toString().trim() || `exit status ${code}` };
  } catch (error) {
    return { ok: false, complaint: messageOf(error) };
  } finally {
    clearTimeout(timer);
  }
}
