import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { findProgram } from "../look.ts";
import type { SandboxNeeds } from "./sandbox.ts";

export interface Loopback {
  /** Runs the program that follows it inside the namespace. */
  enter: readonly string[];
  close(): void;
}

/**
 * A network namespace with only loopback in it, for a session's commands to share. Open descriptors keep it alive,
 * so it needs no process of its own and ends with the agent.
 */
export async function openLoopback({ guard, paths }: SandboxNeeds, bwrap: string): Promise<Loopback | undefined> {
  const nsenter = findProgram(paths, "nsenter");
  if (!nsenter) return undefined;
  const args = ["--unshare-user", "--unshare-net", "--ro-bind", "/", "/", "/bin/sh", "-c", "echo $$; read -r _"];
  const { child } = guard.spawn(bwrap, args, { cwd: "/", env: {} });
  const descriptors: number[] = [];
  const close = (): void => descriptors.splice(0).forEach((descriptor) => void closeSync(descriptor));
  try {
    const [pid] = await Promise.race([once(child.stdout, "data"), once(child, "close").then(() => ["none"])]);
    const enter = ["user", "net"].map((kind) => {
      descriptors.push(openSync(`/proc/${String(pid).trim()}/ns/${kind}`, "r"));
      return `--${kind}=/proc/${process.pid}/fd/${descriptors.at(-1)}`;
    });
    return { enter: [nsenter, "--preserve-credentials", ...enter], close };
  } catch {
    close();
    return undefined;
  } finally {
    child.stdin.end();
  }
}
