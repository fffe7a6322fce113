// How the servers are doing, for /mcp, zencode mcp and zencode doctor.

import { openShell, withoutKeys } from "../../host/shell.ts";
import { openBrowser } from "../../host/user-programs.ts";
import type { Finding } from "../../settings/findings.ts";
import type { Project } from "../../settings/load.ts";
import { escapeControls, oneLine } from "../../util/escape.ts";
import { plural } from "../../util/words.ts";
import { describeEntry } from "./config.ts";
import { type Server, type ServerStatus, serversOf, waitFor } from "./server.ts";

const CHECK_MS = 10_000;
const MARKS = { ready: "✓", starting: "…", failed: "✗", needs_login: "!", disabled: "-", untrusted: "-" };

/** Such as `ready, 13 tools`. */
export function serverSummary({ state, tools, prompts }: ServerStatus): string {
  if (state !== "ready") return state === "needs_login" ? "needs a login" : state;
  return `ready, ${plural(tools.length, "tool")}${prompts.length > 0 ? `, ${plural(prompts.length, "prompt")}` : ""}`;
}

export function serverLines(server: ServerStatus): string[] {
  const { name, state, target, error, leftOut } = server;
  const details = [
    oneLine(target, 200),
    ...escapeControls(error ?? "").split("\n"),
    ...leftOut.map((item) => oneLine(`Left out: ${item.name} (${item.reason})`, 200)),
  ];
  return [
    `${MARKS[state]} ${oneLine(name, 60)}: ${serverSummary(server)}`,
    ...details.filter(Boolean).map((line) => `  ${line}`),
  ];
}

export function showInBrowser({ paths, keys }: Project, url: string): void {
  openBrowser(url, paths, withoutKeys(paths.env, keys.variables, keys.values()));
}

/** Gives `work` the configured servers, not yet started, and stops them afterwards. */
export async function withServers<T>(project: Project, work: (servers: readonly Server[]) => Promise<T>): Promise<T> {
  const { paths, keys } = project;
  const warn = (): void => {}; // each server's status says the same
  const secrets = { secretVariables: keys.variables, secretValues: () => keys.values() };
  const shell = openShell({ paths, ...secrets, writable: [], sessionDir: paths.projectDir, warn });
  const servers = serversOf(project, shell, warn);
  try {
    return await work(servers);
  } finally {
    await Promise.all(servers.map((server) => server.close()));
    await shell.close();
  }
}

/** Starts every configured server, says how each did, and stops them. It needs no model and no key. */
export async function checkServers(project: Project): Promise<ServerStatus[]> {
  const { settings, trusted, guarded } = project;
  const checked = await withServers(project, async (servers) => {
    for (const server of servers) void server.start();
    await waitFor(servers, CHECK_MS);
    return servers.map((server) => server.status());
  });
  const slow = { state: "failed", error: `It did not answer within ${CHECK_MS / 1000} s.` } as const;
  const untrusted = Object.entries(trusted ? {} : (guarded.mcpServers ?? {}))
    .filter(([name]) => !Object.hasOwn(settings.mcpServers ?? {}, name))
    .map(([name, entry]): ServerStatus => {
      const error = "This folder is not trusted. Run zencode trust.";
      return { name, state: "untrusted", ...describeEntry(entry), tools: [], prompts: [], leftOut: [], error };
    });
  const servers = checked.map((status) => (status.state === "starting" ? { ...status, ...slow } : status));
  return [...servers, ...untrusted];
}

export async function diagnose(project: Project): Promise<Finding[]> {
  const servers = await checkServers(project);
  return servers.length > 0 ? servers.flatMap(findingsOf) : [{ level: "note", text: "none; zencode mcp add adds one" }];
}

function findingsOf({ name, state, tools, leftOut, error }: ServerStatus): Finding[] {
  if (state === "disabled") return [{ level: "note", text: `${name} is disabled` }];
  if (state === "untrusted") return [{ level: "note", text: `${name} was not started: this folder is not trusted` }];
  if (state === "needs_login") {
    return [{ level: "warning", text: `${name} needs a login.`, remedy: `Run zencode mcp login ${name}.` }];
  }
  if (state !== "ready") {
    const remedy = `Mend its entry under "mcpServers", or run zencode mcp remove ${name}.`;
    return [{ level: "warning", text: `${name}: ${error}`, remedy }];
  }
  return [
    { level: "ok", text: `${name}, with ${plural(tools.length, "tool")}` },
    ...leftOut.map((tool): Finding => ({ level: "warning", text: `${name}/${tool.name} is left out: ${tool.reason}` })),
  ];
}
