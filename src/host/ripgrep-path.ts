import type { Place } from "./place.ts";

/** The binary's build replaces this module with one that unpacks its own copy, which is what `place` is for. */
export async function ripgrepPath(_place: Place): Promise<string> {
  return (await import("@vscode/ripgrep")).rgPath;
}
