import { basename } from "node:path";
import { isInside, shownPath } from "../../host/paths.ts";
import { isSecretName } from "../../host/protected-paths.ts";
import type { PromptCommand } from "../../kernel/extension.ts";
import type { Feature } from "../../kernel/feature.ts";
import { checkDefinitions, type Definition, definitionsOnce, folderOf, listing } from "../../settings/prompt-files.ts";

/** Claude Code runs these itself. Left to the model, they go through permissions and undo like any other command. */
const INLINE_COMMAND = /(^|\s)!`[^`\n]+`/;
const NOT_RUN = "(Each !`command` above stands for its output, and has not been run. Run them first.)";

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
  open({ paths, main }) {
    const definitions = definitionsOnce(paths, main.warn);
    let folders: string[] = [];
    return {
      async prompt() {
        const skills = await definitions("skills");
        folders = skills.flatMap((skill) => folderOf(skill) ?? []);
        const offered = skills.filter(({ fields }) => fields["disable-model-invocation"] !== true);
        return listing(
          "# Skills\n\nWhen a skill fits the task, first read its file and follow it.",
          offered.map(
            ({ name, description, path }) => `- ${name} (${shownPath(paths.workspace, path)}): ${description}`,
          ),
        );
      },
      async commands() {
        const skills = (await definitions("skills")).filter(({ fields }) => fields["user-invocable"] !== false);
        return [...[...(await definitions("commands")), ...skills].map(commandFrom), INIT_COMMAND];
      },
      mayRead: (path) => folders.some((folder) => isInside(folder, path)) && !isSecretName(basename(path)),
    };
  },
  doctor: {
    Skills: ({ paths }) => checkDefinitions("skills", paths, "skills/NAME/SKILL.md"),
    Commands: ({ paths }) => checkDefinitions("commands", paths, "commands/NAME.md"),
  },
} satisfies Feature;

function commandFrom(definition: Definition): PromptCommand {
  const { name, description, body } = definition;
  const folder = folderOf(definition);
  const notes = [folder && `(This skill's own files are in ${folder}.)`, INLINE_COMMAND.test(body) && NOT_RUN];
  const expand = async (args: string): Promise<string> =>
    [withArguments(body, args), ...notes].filter(Boolean).join("\n\n");
  return { name, summary: description, takes: "[arguments]", expand };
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
