import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { realOrSame } from "../../host/files.ts";
import type { Paths } from "../../host/paths.ts";
import type { Feature } from "../../kernel/feature.ts";
import { type Finding, someOf } from "../../settings/findings.ts";
import type { Project } from "../../settings/load.ts";
import { onlyOnce, whatWaits } from "../../settings/offers.ts";
import { claudeHome, codexHome } from "../../settings/prompt-files.ts";
import type { Setup } from "../../settings/schema.ts";
import { messageOf } from "../../util/errors.ts";
import type { Reader } from "./source.ts";

interface OtherAgent {
  /** Its folder for the user, and the one in a project. */
  home(paths: Paths): string;
  project: string;
  /** What it keeps beside those, in the workspace or the home folder. */
  beside?: readonly string[];
  load(): Promise<{ default: Reader }>;
}

/** Of two servers with one name, the later agent's is used. */
const AGENTS: readonly OtherAgent[] = [
  {
    home: ({ configDir }) => join(dirname(configDir), "opencode"),
    project: ".opencode",
    beside: ["opencode.json", "opencode.jsonc"],
    load: () => import("./opencode.ts"),
  },
  { home: ({ home }) => join(home, ".gemini"), project: ".gemini", load: () => import("./gemini.ts") },
  { home: codexHome, project: ".codex", load: () => import("./codex.ts") },
  { home: claudeHome, project: ".claude", beside: [".claude.json"], load: () => import("./claude.ts") },
];

export default {
  open({ paths, setups, main }) {
    unusedIn(setups).forEach(onlyOnce(paths, main.warn));
    return {};
  },
  async setups(paths, warn) {
    const found: Setup[] = [];
    for (const agent of AGENTS) {
      const folders = { home: agent.home(paths), project: join(paths.workspace, agent.project) };
      const beside = agent.beside?.flatMap((name) => [`${paths.workspace}/${name}`, `${paths.home}/${name}`]) ?? [];
      if (![folders.home, folders.project, ...beside].some(existsSync)) continue;
      // Started in the home folder, the user's own set-up must not be read again as the project's.
      const project = realOrSame(folders.project) === realOrSame(folders.home) ? undefined : folders.project;
      try {
        const { default: read } = await agent.load();
        found.push(...(await read({ paths, warn, home: folders.home, project })));
      } catch (error) {
        warn(`The set-up in ${agent.project} is left out, as it cannot be read: ${messageOf(error)}`);
      }
    }
    return found.filter(({ settings, unused }) => Object.keys(settings).length > 0 || unused.length > 0);
  },
  doctor: { "Other agents": checkSetups },
} satisfies Feature;

function unusedIn(setups: readonly Setup[]): string[] {
  return setups.flatMap(({ source, unused }) =>
    unused.length > 0 ? `Not used from ${source}: ${unused.join(", ")}.` : [],
  );
}

function checkSetups({ setups, offers }: Project): Finding[] {
  if (setups.length === 0) return [{ level: "note", text: "no set-up was found" }];
  return [
    { level: "ok", text: someOf(setups.map(({ source }) => source)) },
    ...whatWaits(offers.filter(({ accepted }) => !accepted)).map((text): Finding => ({ level: "warning", text })),
    ...unusedIn(setups).map((text): Finding => ({ level: "note", text })),
  ];
}
