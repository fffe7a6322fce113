import type { Paths } from "./paths.ts";

/** The binary's build replaces this module with one that unpacks its own copy, which is what `place` is for. */
export async function ripgrepPath(_place: Paths): Promise<string> {
  return (await import("@vscode/ripgrep")).rgPath;
}
