import { isInside, type Paths, shownPath } from "../host/paths.ts";
import { firstFew } from "../util/words.ts";

/** An `error` stops ZenCode from working. With a `warning`, some part of it does not. */
export type Finding = { level: "ok" | "note" | "warning" | "error"; text: string; remedy?: string };

const NAMES_SHOWN = 12;

export function someOf(names: readonly string[]): string {
  return firstFew(names, NAMES_SHOWN);
}

export function shortPath({ workspace, home }: Paths, path: string): string {
  const isAtHome = isInside(home, path) && (workspace === home || !isInside(workspace, path));
  return isAtHome ? `~/${shownPath(home, path)}` : shownPath(workspace, path);
}

/** What was found of one kind, with a warning for each that was skipped. */
export function inventory(names: readonly string[], skipped: readonly string[], hint: string): Finding[] {
  const warnings = skipped.map((text): Finding => ({ level: "warning", text, remedy: "Mend that, or remove it." }));
  if (names.length > 0) return [{ level: "ok", text: someOf(names) }, ...warnings];
  return warnings.length > 0 ? warnings : [{ level: "note", text: `none; ${hint}` }];
}
