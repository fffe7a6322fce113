import { finderFor } from "../features/diagnostics/find.ts";
import { languagesOf } from "../features/diagnostics/languages.ts";
import type { Paths } from "../host/paths.ts";
import type { Settings } from "../settings/schema.ts";

export interface LanguageServerInfo {
  language: string;
  extensions: readonly string[];
  /** Undefined if none is installed. */
  command: readonly string[] | undefined;
  /** What to install. */
  wanted: string;
}

/** The server that each language would get, once the folder is trusted. It starts nothing. */
export function languageServers(paths: Paths, settings: Settings): LanguageServerInfo[] {
  const finder = finderFor(paths, paths.workspace, paths.projectDir);
  return languagesOf(settings).map(({ name, ids, wanted, launch }) => ({
    language: name,
    extensions: Object.keys(ids),
    command: launch(finder)?.argv,
    wanted,
  }));
}
