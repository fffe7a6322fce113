import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { realOrSame, statsOf } from "../look.ts";

/**
 * The files of the Unix sockets that the host has open. A read-only mount does not stop a connection, so each is
 * covered. To forbid the socket call instead would break test servers and Python's multiprocessing.
 */
export function hostSockets(workspace: string): string[] {
  const rows = readFileSync("/proc/net/unix", "utf8").matchAll(/^\S+: (?:\S+ +){6}([^@\n].*)$/gm);
  // The kernel keeps a relative name as it was given, so the workspace is the one guess at what it is relative to.
  const paths = new Set([...rows].map(([, name = ""]) => resolve(workspace, name)));
  return [...paths].map(realOrSame).filter((path) => statsOf(path)?.isSocket());
}
