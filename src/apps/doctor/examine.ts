// For ZenCode's own front ends: what an agent would find here. It needs no key, and works when settings are broken.

import type { AgentOptions } from "../../agent/api.ts";
import { overridesFrom } from "../../agent/options.ts";
import { locate } from "../../host/paths.ts";
import { loadKeys } from "../../models/keys.ts";
import { maskAll } from "../../permissions/mask.ts";
import { messageOf } from "../../util/errors.ts";
import { checkDefinitions, checkHooks, checkInstructions } from "./extensions.ts";
import type { Check, Finding, Section, Subject } from "./finding.ts";
import { checkRipgrep, checkSandbox, checkStorage } from "./machine.ts";
import { checkKeys, checkModel } from "./model.ts";
import { checkOtherAgents } from "./other-agents.ts";
import { checkLanguageServers, checkMcpServers } from "./servers.ts";
import { checkTrust, readSettings } from "./settings.ts";

export type { Finding, Section };

/** Rejects only if the workspace is not there. Each section comes as soon as it is known. */
export async function examine(options: AgentOptions): Promise<AsyncIterable<Section>> {
  const paths = locate(options.cwd, options.env);
  const { loaded, findings } = await readSettings(paths, overridesFrom(options), options.trust ?? false);
  const unreadKeys: Finding[] = [];
  const warn = (text: string): number => unreadKeys.push({ level: "warning", text });
  const keys = await loadKeys({ paths, settings: loaded.settings, warn });
  return sectionsOf(
    { ...loaded, paths, keys },
    {
      Settings: () => findings,
      Trust: checkTrust,
      Keys: (subject) => [...checkKeys(subject), ...unreadKeys],
      Model: checkModel,
      Storage: checkStorage,
      Sandbox: checkSandbox,
      ripgrep: checkRipgrep,
      Instructions: checkInstructions,
      Skills: checkDefinitions("skills"),
      Commands: checkDefinitions("commands"),
      Agents: checkDefinitions("agents"),
      Hooks: checkHooks,
      "MCP servers": checkMcpServers,
      "Language servers": checkLanguageServers,
      "Other agents": checkOtherAgents,
    },
  );
}

async function* sectionsOf(subject: Subject, checks: Readonly<Record<string, Check>>): AsyncIterable<Section> {
  for (const [topic, check] of Object.entries(checks)) {
    let findings: Finding[];
    try {
      findings = await check(subject);
    } catch (error) {
      findings = [{ level: "error", text: messageOf(error) }];
    }
    yield { topic, findings: maskAll(findings, subject.keys.values()) };
  }
}
