import type { Features } from "../../agent/project.ts";
import type { Paths } from "../../host/paths.ts";
import { checkRules } from "../../permissions/rule-set.ts";
import { type Finding, shortPath } from "../../settings/findings.ts";
import {
  isSettingsFile,
  type LoadedSettings,
  loadSettings,
  merge,
  type Project,
  readScope,
  type Scope,
  settingsPath,
} from "../../settings/load.ts";
import type { Settings } from "../../settings/schema.ts";
import { whatIsIgnored } from "../../settings/trust.ts";
import { messageOf } from "../../util/errors.ts";

/** Each file is read by itself, so that one fault does not hide the next. */
export async function readSettings(
  paths: Paths,
  features: Features,
  overrides: Settings,
  trustNow: boolean,
): Promise<{ loaded: LoadedSettings; findings: Finding[] }> {
  const findings: Finding[] = [];
  const remedy = "Mend the file or move it. It is left out below.";
  async function read(scope: Scope): Promise<Settings> {
    const path = settingsPath(paths, scope);
    try {
      const settings = await readScope(paths, features, scope);
      if (isSettingsFile(path)) findings.push({ level: "ok", text: shortPath(paths, path) });
      return settings;
    } catch (error) {
      findings.push({ level: "error", text: messageOf(error), remedy });
      return {};
    }
  }

  const [user, , folder] = [await read("user"), await read("project"), await read("folder")];
  for (const feature of Object.values(features)) {
    await feature.projectSettings?.(paths, (text) => findings.push({ level: "warning", text, remedy }));
  }
  const userPath = shortPath(paths, settingsPath(paths, "user"));
  if (findings.length === 0) findings.push({ level: "note", text: `none; yours go in ${userPath}` });

  const isBroken = findings.some(({ level }) => level === "error");
  const own = [user, folder, overrides].reduce(merge, {});
  const loaded: LoadedSettings = isBroken
    ? { settings: own, trusted: false, trust: "untrusted", guarded: {}, warnings: [] }
    : await loadSettings(paths, features, overrides, trustNow);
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

export function checkTrust({ paths, trusted, trust, guarded }: Project): Finding[] {
  if (trusted)
    return [{ level: "ok", text: `${paths.workspace} is trusted${trust === "trusted" ? "" : " for this run"}` }];
  if (Object.keys(guarded).length === 0) return [{ level: "note", text: `${paths.workspace} is not trusted` }];
  const remedy = "Read them with zencode trust --dry-run, then run zencode trust.";
  return [{ level: "warning", text: whatIsIgnored(trust, guarded), remedy }];
}
