import { join } from "node:path";
import type { Paths } from "../../host/paths.ts";
import type { Feature } from "../../kernel/feature.ts";
import { type Finding, inventory } from "../../settings/findings.ts";
import { merge, type Project, readSettingsText } from "../../settings/load.ts";
import type { ProjectSettings, Settings } from "../../settings/schema.ts";
import { messageOf } from "../../util/errors.ts";

/** The later one wins. */
const FILES = [".claude/settings.json", ".claude/settings.local.json"];

export default {
  open: async (host) => (hasAny(host.settings) ? (await import("./events.ts")).openHooks(host) : {}),
  settings: () => import("./settings.ts"),
  projectSettings: claudeHooks,
  doctor: { Hooks: checkHooks },
} satisfies Feature;

function hasAny({ hooks = {} }: Settings): boolean {
  return Object.values(hooks).some((groups) => groups.length > 0);
}

/** The hooks that this workspace has for Claude Code. Its files are not ours, so a fault in one only warns. */
async function claudeHooks({ workspace }: Paths, warn: (text: string) => void): Promise<ProjectSettings | undefined> {
  let settings: Settings = {};
  let disabled = false;
  for (const path of FILES.map((name) => join(workspace, name))) {
    try {
      const text = readSettingsText(path) ?? "";
      // Most of these files hold only permissions, and need not cost the parser's loading.
      if (!/hooks"/i.test(text)) continue;
      const file = (await import("./settings.ts")).parseClaudeFile(path, text);
      settings = merge(settings, { hooks: file.hooks ?? {} });
      disabled = file.disableAllHooks ?? disabled;
    } catch (error) {
      warn(`${messageOf(error)} Its hooks are left out.`);
    }
  }
  return disabled || !hasAny(settings) ? undefined : { settings, needsGrant: "the hooks in .claude/" };
}

async function checkHooks({ settings }: Project): Promise<Finding[]> {
  const { hooks, faults } = (await import("./settings.ts")).hooksIn(settings);
  const events = hooks.map(({ event }) => event);
  const counts = [...new Set(events)].map((event) => `${event} (${events.filter((one) => one === event).length})`);
  return inventory(counts, faults, 'they go under "hooks" in settings');
}
