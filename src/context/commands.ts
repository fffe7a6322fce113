import { type Definition, folderOf } from "./definitions.ts";

/** A prompt that `/NAME` stands for. */
export interface PromptCommand {
  name: string;
  description: string;
  expand(args: string, signal: AbortSignal): Promise<string>;
}

const INIT = `Draft an AGENTS.md for this project: what a coding agent needs to know that the code does not make obvious.
First read the README, the manifests, the CI configuration and a few typical source files and tests. Take over what still holds from any CLAUDE.md, GEMINI.md or editor rules.
Cover the exact commands to build, test (one test too) and lint; the layout; conventions that differ from the language's defaults; and pitfalls.
State only what you found, in at most 60 lines. If AGENTS.md exists, improve it with edits and keep what people wrote.`;

export const INIT_COMMAND: PromptCommand = {
  name: "init",
  description: "Draft an AGENTS.md for this project",
  expand: async (args) => withArguments(INIT, args),
};

export function commandFrom(definition: Definition): PromptCommand {
  const { name, description, body } = definition;
  const folder = folderOf(definition);
  const note = folder ? `\n\n(This skill's own files are in ${folder}.)` : "";
  return { name, description, expand: async (args) => withArguments(body, args) + note };
}

/** Fills in `$ARGUMENTS` and `$1` to `$9`, in one pass so that an argument stays as it was typed. */
function withArguments(template: string, args: string): string {
  const placeholder = /\$(ARGUMENTS\b|[1-9](?!\d))/g;
  if (template.search(placeholder) < 0) return args ? `${template}\n\n${args}` : template;
  const words = [...args.matchAll(/"([^"]*)"|'([^']*)'|(\S+)/g)].map(
    ([, double, single, bare]) => double ?? single ?? bare,
  );
  return template.replace(placeholder, (_, key: string) =>
    key === "ARGUMENTS" ? args : (words[Number(key) - 1] ?? ""),
  );
}
