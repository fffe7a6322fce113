// The configured servers, and how they are doing: for /mcp, zencode mcp and zencode doctor.

import { openShell, type Shell, withoutKeys } from "../../host/shell.ts";
import { openBrowser } from "../../host/user-programs.ts";
import { within } from "../../host/within.ts";
import type { Finding } from "../../settings/findings.ts";
import type { Project } from "../../settings/load.ts";
import { ConfigError } from "../../util/errors.ts";
import { escapeControls, oneLine } from "../../util/escape.ts";
import { plural } from "../../util/words.ts";
import type { LeftOut } from "./catalogue.ts";
import { describeEntry } from "./config.ts";
import { Server } from "./server.ts";

const CHECK_MS = 10_000;
const MARKS = { ready: "✓", starting: "…", failed: "✗", needs_login: "!", disabled: "-", untrusted: "-" };

/** What `zencode mcp list --json` prints. It holds no secret. The text is the server's own, so escape it to show it. */
interface ServerStatus extends ReturnType<typeof describeEntry> {
  name: string;
  /** An `untrusted` one is in the settings of a folder that is not trusted, and is never started. */
  state: Server["state"] | "untrusted";
  /** By the server's own names. */
  tools: readonly string[];
  prompts: readonly string[];
  leftOut: readonly LeftOut[];
  error?: string;
}

/** None of them is started yet. */
export function serversOf(project: Project, shell: Shell, warn: (text: string) => void): Server[] {
  const entries = Object.entries(project.settings.mcpServers ?? {});
  return entries.map(([name, entry]) => new Server(name, entry, project, shell, warn));
}

export function serverNamed(servers: readonly Server[], name: string): Server {
  const server = servers.find((known) => known.name === name);
  if (server) return server;
  const others = servers.length > 0 ? ` The servers are: ${servers.map((known) => known.name).join(", ")}.` : "";
  throw new ConfigError(`There is no MCP server "${name}".${others}`);
}

export function statusOf({ name, state, entry, catalogue, error }: Server): ServerStatus {
  const [tools, prompts] = [catalogue.tools.map(({ name }) => name), catalogue.prompts.map(({ name }) => name)];
  return { name, state, ...describeEntry(entry), tools, prompts, leftOut: catalogue.leftOut, error };
}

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
    await within(Promise.all(servers.map((server) => server.start())), CHECK_MS);
    return servers.map(statusOf);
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
  if (state === "disabled" || state === "untrusted")
    return [{ level: "note", text: `${name} was not started: ${state}` }];
  if (state === "needs_login") return [{ level: "warning", text: `${name} needs a login.`, remedy: error }];
  const remedy = `Mend its entry under "mcpServers", or run zencode mcp remove ${name}.`;
  if (state !== "ready") return [{ level: "warning", text: `${name}: ${error}`, remedy }];
  return [
    { level: "ok", text: `${name}, with ${plural(tools.length, "tool")}` },
    ...leftOut.map((tool): Finding => ({ level: "warning", text: `${name}/${tool.name} is left out: ${tool.reason}` })),
  ];
}
