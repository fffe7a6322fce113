// The checks that belong to no feature. They need no key, and work when settings are broken.

import { accessSync, constants, existsSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Features } from "../../agent/project.ts";
import { type Answer, isLoopback } from "../../host/http.ts";
import type { Paths } from "../../host/paths.ts";
import { ripgrep } from "../../host/ripgrep.ts";
import { openScratch } from "../../host/scratch.ts";
import { openShell } from "../../host/shell.ts";
import type { Progress } from "../../kernel/event.ts";
import { providerOf } from "../../kernel/model.ts";
import { idsIn } from "../../kernel/session/store.ts";
import { embeddedOffer } from "../../models/embedded/provide.ts";
import { openFetch } from "../../models/fetch.ts";
import { providersOf } from "../../models/providers.ts";
import { resolveModel } from "../../models/resolve.ts";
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
import { formatBytes } from "../../util/figures.ts";
import { plural } from "../../util/words.ts";
import { everyFolder, sizeOfSessions } from "../sessions/prune.ts";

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
  const isBroken = findings.some(({ level }) => level === "error");
  const settings = [user, folder, overrides].reduce(merge, {});
  const loaded: LoadedSettings = isBroken
    ? { settings, trusted: false, trust: "untrusted", guarded: {}, setups: [], offers: [], faults: [], warnings: [] }
    : await loadSettings(paths, features, overrides, trustNow);
  const faults = [...loaded.faults];
  if (isBroken)
    for (const feature of Object.values(features)) await feature.projectSettings?.(paths, (text) => faults.push(text));
  findings.push(...faults.map((text): Finding => ({ level: "warning", text, remedy })));
  const userPath = shortPath(paths, settingsPath(paths, "user"));
  if (findings.length === 0) findings.push({ level: "note", text: `none; yours go in ${userPath}` });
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

export function checkKeys({ settings, keys, warnings }: Project): Finding[] {
  const found = providersOf(settings).flatMap((provider): Finding[] => {
    const key = keys.find(provider);
    return key ? [{ level: "ok", text: `${provider.name}, from ${key.source}` }] : [];
  });
  if (found.length === 0) found.push({ level: "note", text: "none" });
  return [...found, ...warnings.map((text): Finding => ({ level: "warning", text }))];
}

/** Chooses the model as a run would, except that only a server on this machine may be asked anything. */
export async function checkModel(project: Project): Promise<Finding[]> {
  const { paths, settings, keys } = project;
  const warnings: Finding[] = [];
  const emit = (event: Progress): void => {
    if (event.type === "notice") warnings.push({ level: "warning", text: event.text });
  };
  const send = openFetch(paths.env);
  const asked: { local?: string; remote?: string; answered?: boolean } = {};
  async function fetchLocally(input: RequestInfo | URL, init?: RequestInit): Promise<Answer> {
    const { origin } = new URL(input instanceof Request ? input.url : input);
    asked[isLoopback(origin) ? "local" : "remote"] = origin;
    if (!isLoopback(origin)) throw new Error("Not on this machine.");
    const response = await send(input, init);
    asked.answered = true;
    return response;
  }

  try {
    const needs = { ...settings, paths, settings, keys, apiKey: undefined, emit, fetch: fetchLocally };
    const { id, contextWindow, hasPrice } = await resolveModel(needs);
    if (providerOf(id) === "local") return [embedded(id, project)];
    if (asked.local && !asked.answered) {
      const remedy = "Start the server, or give its address with --base-url.";
      return [{ level: "error", text: `${id}: nothing answers at ${asked.local}.`, remedy }];
    }
    if (settings.maxCost !== undefined && !hasPrice) {
      const remedy = 'Remove "maxCost", or give the model a price under "providers" in settings.';
      return [{ level: "error", text: `The price of ${id} is unknown, so the cost limit cannot be kept.`, remedy }];
    }
    const window = asked.remote ? "" : `, with a window of ${contextWindow.toLocaleString("en")} tokens`;
    return [{ level: "ok", text: id + window }, ...warnings];
  } catch (error) {
    if (asked.remote) return [{ level: "note", text: `the one that ${asked.remote} serves, which was not asked` }];
    return [{ level: "error", text: messageOf(error) }];
  }
}

function embedded(id: string, { paths }: Project): Finding {
  const { weightsBytes, runtimeBytes } = embeddedOffer({ cwd: paths.workspace, env: paths.env });
  const bytes = runtimeBytes + (id === "local" ? weightsBytes : 0);
  return { level: "ok", text: bytes > 0 ? `${id}; the first turn downloads about ${formatBytes(bytes)}` : id };
}

export function checkStorage({ paths }: Project): Finding[] {
  let nearest = paths.projectDir;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  try {
    if (!statSync(nearest).isDirectory()) throw new Error(`${nearest} is not a folder`);
    accessSync(nearest, constants.W_OK | constants.X_OK);
    return [{ level: "ok", text: shortPath(paths, paths.dataDir) }, ...sessionSizes(paths)];
  } catch (error) {
    const remedy = "Make it a folder that you can write, or set XDG_DATA_HOME to one.";
    return [{ level: "error", text: `Sessions cannot be saved in ${paths.dataDir}: ${messageOf(error)}.`, remedy }];
  }
}

function sessionSizes(paths: Paths): Finding[] {
  const folders = everyFolder(paths).map((folder) => ({
    isHere: folder.projectDir === paths.projectDir,
    count: idsIn(folder.projectDir, "sessions").length,
    bytes: sizeOfSessions(folder),
  }));
  function describe(some: typeof folders): string {
    const total = (field: "count" | "bytes"): number => some.reduce((sum, folder) => sum + folder[field], 0);
    return `${plural(total("count"), "session")} (${formatBytes(total("bytes"))})`;
  }
  if (folders.every(({ count }) => count === 0)) return [];
  const text = `${describe(folders.filter(({ isHere }) => isHere))} here, and ${describe(folders)} in all folders`;
  return [{ level: "note", text, remedy: "To remove old ones: zencode sessions --prune 30 --all" }];
}

export async function checkSandbox({ paths, keys }: Project): Promise<Finding[]> {
  const scratch = openScratch(paths);
  const shell = openShell({
    paths,
    secretVariables: keys.variables,
    secretValues: () => keys.values(),
    writable: [],
    // A level down, because the sandbox clears away old folders beside its own.
    sessionDir: join(scratch.path, "session"),
    warn() {},
  });
  try {
    const status = await shell.sandbox();
    if (status.available && status.limit)
      return [{ level: "warning", text: status.limit.reason, remedy: status.limit.fix }];
    if (status.available) return [{ level: "ok", text: status.name }];
    return [{ level: "warning", text: `${status.reason} So each command needs your yes.`, remedy: status.fix }];
  } finally {
    await shell.close();
    scratch.close();
  }
}

export async function checkRipgrep({ paths }: Project): Promise<Finding[]> {
  const lines: string[] = [];
  const onRecord = (line: string): boolean => lines.push(line) > 0;
  const run = { folder: paths.workspace, args: ["--version"], separator: "\n", onRecord } as const;
  const complaint = await ripgrep(paths, run, new AbortController().signal).catch(messageOf);
  if (lines[0]) return [{ level: "ok", text: lines[0] }];
  const remedy = "Install ZenCode again, with its optional dependencies.";
  return [{ level: "error", text: `The model cannot list or search files. ${complaint}`, remedy }];
}
