import type { Paths } from "../../host/paths.ts";
import { checkRules } from "../../permissions/rulebook.ts";
import { isSettingsFile, mcpFilePath, settingsPath } from "../../settings/files.ts";
import { type LoadedSettings, loadSettings } from "../../settings/load.ts";
import { fromFile, merge } from "../../settings/merge.ts";
import { readMcpFile, readSettingsFile } from "../../settings/parse.ts";
import type { Settings } from "../../settings/schema.ts";
import { messageOf } from "../../util/errors.ts";
import { type Finding, type Subject, shortPath } from "./finding.ts";

/** Each file is read by itself, so that one fault does not hide the next. */
export async function readSettings(
  paths: Paths,
  overrides: Settings,
  trustNow: boolean,
): Promise<{ loaded: LoadedSettings; findings: Finding[] }> {
  const findings: Finding[] = [];
  function read(path: string, parse: typeof readSettingsFile, level: Finding["level"]): Settings {
    try {
      if (!isSettingsFile(path)) return {};
      const settings = fromFile(parse(path));
      findings.push({ level: "ok", text: shortPath(paths, path) });
      return settings;
    } catch (error) {
      findings.push({ level, text: messageOf(error), remedy: "Mend the file or move it. It is left out below." });
      return {};
    }
  }

  const userPath = settingsPath(paths, "user");
  const user = read(userPath, readSettingsFile, "error");
  read(settingsPath(paths, "project"), readSettingsFile, "error");
  const folder = read(settingsPath(paths, "folder"), readSettingsFile, "error");
  read(mcpFilePath(paths), readMcpFile, "warning");
  if (findings.length === 0) findings.push({ level: "note", text: `none; yours go in ${shortPath(paths, userPath)}` });

  const isBroken = findings.some(({ level }) => level === "error");
  const own = [user, folder, overrides].reduce(merge, {});
  const loaded: LoadedSettings = isBroken
    ? { settings: own, trusted: false, trust: "untrusted", guarded: {}, warnings: [] }
    : await loadSettings(paths, overrides, trustNow);
  return { loaded, findings: [...findings, ...badRules(loaded.settings)] };
}

function badRules({ permissions = {} }: Settings): Finding[] {
  const found: Finding[] = [];
  const remedy = 'Mend it under "permissions", in a form such as bash(git commit *) or read(.env*).';
  try {
    checkRules(permissions, [], (text) => found.push({ level: "warning", text, remedy }));
  } catch (error) {
    found.push({ level: "error", text: messageOf(error), remedy });
  }
  return found;
}

export function checkTrust({ paths, trusted, trust, guarded }: Subject): Finding[] {
  if (trusted)
    return [{ level: "ok", text: `${paths.workspace} is trusted${trust === "trusted" ? "" : " for this run"}` }];
  const ignored = Object.keys(guarded).map((key) => (key === "permissions" ? "permissions.allow" : key));
  if (ignored.length === 0) return [{ level: "note", text: `${paths.workspace} is not trusted` }];
  const cause = trust === "changed" ? "have changed since you trusted it" : "are not trusted";
  return [
    {
      level: "warning",
      text: `This folder's settings ${cause}, so these are ignored: ${ignored.join(", ")}.`,
      remedy: "Read them with zencode trust --dry-run, then run zencode trust.",
    },
  ];
}
