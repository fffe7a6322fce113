// For ZenCode's own front ends: what an agent would find here. It needs no key, and works when settings are broken.

import type { AgentOptions } from "../../agent/api.ts";
import { overridesFrom } from "../../agent/options.ts";
import { enabledOf, loadFeatures, projectOf } from "../../agent/project.ts";
import { maskAll } from "../../host/mask.ts";
import { locate } from "../../host/paths.ts";
import type { Finding } from "../../settings/findings.ts";
import type { Project } from "../../settings/load.ts";
import { messageOf } from "../../util/errors.ts";
import { checkRipgrep, checkSandbox, checkStorage } from "./machine.ts";
import { checkKeys, checkModel } from "./model.ts";
import { checkOtherAgents } from "./other-agents.ts";
import { checkTrust, readSettings } from "./settings.ts";

export type Section = { topic: string; findings: readonly Finding[] };
type Check = (project: Project) => Finding[] | Promise<Finding[]>;

/** Rejects only if the workspace is not there. Each section comes as soon as it is known. */
export async function examine(options: AgentOptions): Promise<AsyncIterable<Section>> {
  const [paths, features] = [locate(options.cwd, options.env), await loadFeatures()];
  const { loaded, findings } = await readSettings(paths, features, overridesFrom(options), options.trust ?? false);
  const project = await projectOf(paths, features, { ...loaded, warnings: [] });
  const unreadKeys = project.warnings.map((text): Finding => ({ level: "warning", text }));
  return sectionsOf(project, {
    Settings: () => findings,
    Trust: checkTrust,
    Keys: () => [...checkKeys(project), ...unreadKeys],
    Model: checkModel,
    Storage: checkStorage,
    Sandbox: checkSandbox,
    ripgrep: checkRipgrep,
    ...Object.assign({}, ...enabledOf(features, project.settings).map(({ doctor }) => doctor)),
    "Other agents": checkOtherAgents,
  });
}

async function* sectionsOf(project: Project, checks: Readonly<Record<string, Check>>): AsyncIterable<Section> {
  for (const [topic, check] of Object.entries(checks)) {
    let findings: Finding[];
    try {
      findings = await check(project);
    } catch (error) {
      findings = [{ level: "error", text: messageOf(error) }];
    }
    yield { topic, findings: maskAll(findings, project.keys.values()) };
  }
}
