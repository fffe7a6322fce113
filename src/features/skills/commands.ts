import { type Definition, folderOf } from "../../settings/definitions.ts";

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

/** Claude Code runs these itself. Left to the model, they go through permissions and undo like any other command. */
const INLINE_COMMAND = /(^|\s)!`[^`\n]+`/;
const NOT_RUN = "(Each !`command` above stands for its output, and has not been run. Run them first.)";

export const INIT_COMMAND: PromptCommand = {
  name: "init",
  description: "Draft an AGENTS.md for this project",
  expand: async (args) => withArguments(INIT, args),
};

export function commandFrom(definition: Definition): PromptCommand {
  const { name, description, body } = definition;
  const folder = folderOf(definition);
  const notes = [folder && `(This skill's own files are in ${folder}.)`, INLINE_COMMAND.test(body) && NOT_RUN];
  const expand = async (args: string): Promise<string> =>
    [withArguments(body, args), ...notes].filter(Boolean).join("\n\n");
  return { name, description, expand };
}

/** Fills in `$ARGUMENTS`, `$ARGUMENTS[0]` and `$1` to `$9`, in one pass so that an argument stays as it was typed. */
function withArguments(template: string, args: string): string {
  const placeholder = /\$(?:ARGUMENTS(?:\[(\d+)\]|\b)|([1-9])(?!\d))/g;
  if (template.search(placeholder) < 0) return args ? `${template}\n\n${args}` : template;
  const words = [...args.matchAll(/"([^"]*)"|'([^']*)'|(\S+)/g)].map(
    ([, double, single, bare]) => double ?? single ?? bare,
  );
  return template.replace(placeholder, (_, fromZero?: string, fromOne?: string) => {
    if (fromZero === undefined && fromOne === undefined) return args;
    return words[fromZero === undefined ? Number(fromOne) - 1 : Number(fromZero)] ?? "";
  });
}
