import { type CheckedServer, checkServers } from "../../features/mcp/manage.ts";
import { languageServers } from "../../sdk/language-servers.ts";
import { messageOf } from "../../util/errors.ts";
import { plural } from "../../util/words.ts";
import { type Finding, listOf, type Subject, shortPath } from "./finding.ts";

export async function checkMcpServers({ paths, trusted }: Subject): Promise<Finding[]> {
  try {
    const { servers } = await checkServers({ cwd: paths.workspace, env: paths.env, trust: trusted });
    return servers.length > 0
      ? servers.flatMap(findingsOf)
      : [{ level: "note", text: "none; zencode mcp add adds one" }];
  } catch (error) {
    return [{ level: "note", text: `not checked: ${messageOf(error).split("\n")[0]}` }];
  }
}

function findingsOf({ name, state, tools, leftOut, error }: CheckedServer): Finding[] {
  if (state === "disabled") return [{ level: "note", text: `${name} is disabled` }];
  if (state === "untrusted") return [{ level: "note", text: `${name} was not started: this folder is not trusted` }];
  if (state === "needs_login")
    return [{ level: "warning", text: `${name} needs a login.`, remedy: `Run zencode mcp login ${name}.` }];
  if (state !== "ready") {
    const remedy = `Mend its entry under "mcpServers", or run zencode mcp remove ${name}.`;
    return [{ level: "warning", text: `${name}: ${error}`, remedy }];
  }
  return [
    { level: "ok", text: `${name}, with ${plural(tools.length, "tool")}` },
    ...leftOut.map((tool): Finding => ({ level: "warning", text: `${name}/${tool.name} is left out: ${tool.reason}` })),
  ];
}

export function checkLanguageServers({ paths, settings, trusted }: Subject): Finding[] {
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
  return [...findings, { level: "note", text: `Run zencode trust to use those for ${listOf(idle)}.` }];
}
