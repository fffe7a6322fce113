import { spawn } from "node:child_process";
import { findProgram } from "./look.ts";
import type { Env, Paths } from "./paths.ts";

/** Shows a page in the user's browser, if there is one. It is not guarded, since it must outlive the agent. */
export function openBrowser(url: string, paths: Paths, env: Env): void {
  const opener = env.BROWSER || findProgram(paths, process.platform === "darwin" ? "open" : "xdg-open");
  if (!opener) return;
  spawn(opener, [url], { cwd: "/", env: { ...env }, stdio: "ignore", detached: true })
    .on("error", () => {})
    .unref();
}
