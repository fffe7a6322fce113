import { join } from "node:path";

/** Expands a leading `~`, as a shell would. */
export function withHome(home: string, path: string): string {
  return path === "~" || path.startsWith("~/") ? join(home, path.slice(1)) : path;
}
