import type { PromptCommand } from "../../kernel/extension.ts";
import type { Feature } from "../../kernel/feature.ts";
import { placesOf } from "../../settings/prompt-files.ts";

const INIT = `Draft an AGENTS.md for this project: what a coding agent needs to know that the code does not make obvious.
First read the README, the manifests, the CI configuration and a few typical source files and tests. Take over what still holds from any CLAUDE.md, GEMINI.md or editor rules.
Cover the exact commands to build, test (one test too) and lint; the layout; conventions that differ from the language's defaults; and pitfalls.
State only what you found, in at most 60 lines. If AGENTS.md exists, improve it with edits and keep what people wrote.`;

const INIT_COMMAND: PromptCommand = {
  name: "init",
  takes: "[wishes]",
  summary: "Draft an AGENTS.md for this project",
  expand: (wishes) => [INIT, wishes].filter(Boolean).join("\n\n"),
};

export default {
  async open(host) {
    const hasAny = placesOf("skills", host).length > 0 || placesOf("commands", host).length > 0;
    // A command of the user's that is called `init` comes first, and so is the one that is used.
    return [hasAny ? (await import("./skills.ts")).openSkills(host) : {}, { commands: () => [INIT_COMMAND] }];
  },
  doctor: {
    Skills: async (project) => (await import("../../settings/definitions.ts")).checkDefinitions("skills", project),
    Commands: async (project) => (await import("../../settings/definitions.ts")).checkDefinitions("commands", project),
  },
} satisfies Feature;
