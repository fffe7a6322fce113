import type { Paths } from "../../host/paths.ts";
import type { Finding } from "../../settings/findings.ts";
import { shortPath, someOf } from "../../settings/findings.ts";
import type { Project } from "../../settings/load.ts";
import type { Settings } from "../../settings/schema.ts";
import { finderFor } from "./find.ts";
import { languagesOf } from "./languages.ts";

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

export function checkLanguageServers({ paths, settings, trusted }: Project): Finding[] {
  const all = languageServers(paths, settings);
  const configured = Object.keys(settings.languageServers ?? {}).map((name) => name.toLowerCase());
  const findings = all.flatMap(({ language, command, wanted }): Finding[] => {
    if (command?.[0]) return [{ level: trusted ? "ok" : "note", text: `${language}: ${shortPath(paths, command[0])}` }];
    if (!configured.includes(language)) return [{ level: "note", text: `${language}: none; it would use ${wanted}` }];
    const remedy = 'Install it, or mend its command under "languageServers" in settings.';
    return [{ level: "warning", text: `${language}: ${wanted} was not found.`, remedy }];
  });
  const idle = trusted ? [] : all.filter(({ command }) => command).map(({ language }) => language);
  if (idle.length === 0) return findings;
  return [...findings, { level: "note", text: `Run zencode trust to use those for ${someOf(idle)}.` }];
}
