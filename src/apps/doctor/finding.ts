import { isInside, type Paths, shownPath } from "../../host/paths.ts";
import type { Keys } from "../../models/keys.ts";
import type { LoadedSettings } from "../../settings/load.ts";
import { firstFew } from "../../util/words.ts";

/** An `error` stops ZenCode from working. With a `warning`, some part of it does not. */
export type Finding = { level: "ok" | "note" | "warning" | "error"; text: string; remedy?: string };
export type Section = { topic: string; findings: readonly Finding[] };

/** What every check may look at. */
export interface Subject extends LoadedSettings {
  paths: Paths;
  keys: Keys;
}

export type Check = (subject: Subject) => Finding[] | Promise<Finding[]>;

const NAMES_SHOWN = 12;

export function listOf(names: readonly string[]): string {
  return firstFew(names, NAMES_SHOWN);
}

export function shortPath({ workspace, home }: Paths, path: string): string {
  const isAtHome = isInside(home, path) && (workspace === home || !isInside(workspace, path));
  return isAtHome ? `~/${shownPath(home, path)}` : shownPath(workspace, path);
}
