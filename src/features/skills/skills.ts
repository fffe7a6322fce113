import { basename, dirname } from "node:path";
import { isInside, type Paths, shownPath } from "../../host/paths.ts";
import { isSecretName } from "../../host/protected-paths.ts";
import type { PromptCommand } from "../../kernel/extension.ts";
import type { FeatureHost, FeatureParts } from "../../kernel/feature.ts";
import { bodyOf, type Listing, listing, loadDefinitions } from "../../settings/definitions.ts";
import type { Definition } from "../../settings/prompt-files.ts";
import { allowedTools } from "./allowed-tools.ts";

/** Claude Code runs these itself. Left to the model, they go through permissions and undo like any other command. */
const INLINE_COMMAND = /(^|\s)!`[^`\n]+`/;
const NOT_RUN = "(Each !`command` above stands for its output, and has not been run. Run them first.)";

const HEADING = "# Skills\n\nWhen a skill fits the task, first read its file and follow it.";
/** An awk program has its own `$1`, and a price such as `$1.50` is no placeholder either. */
const PLACEHOLDER = /\$ARGUMENTS(?:\[(\d+)\]|\b)|\$(?<!\bawk\b[^'\n]{0,40}'[^'\n]{0,200})(\d)(?![.,]?\d)/g;

export function openSkills(host: FeatureHost): FeatureParts {
  const { workspace, main } = host;
  const { use, ...allowing } = allowedTools(host);
  const loaded: Partial<Record<"skills" | "commands", Promise<Definition[]>>> = {};
  const folders = new Set<string | undefined>();
  function definitions(kind: "skills" | "commands"): Promise<Definition[]> {
    loaded[kind] ??= loadDefinitions(kind, host, main.warn);
    return loaded[kind];
  }
  /** The model may read a skill's folder, and all of the plugin that something comes from. */
  async function opened(kind: "skills" | "commands"): Promise<Definition[]> {
    const all = await definitions(kind);
    for (const one of all) folders.add(one.plugin ? one.boundary : folderOf(one));
    return all;
  }
  return {
    ...allowing,
    async prompt() {
      const skills = await opened("skills");
      const offered = skills.filter(({ fields }) => fields["disable-model-invocation"] !== true);
      const full: Listing = {
        heading: HEADING,
        label: ({ name, path }) => `${name} (${shownPath(workspace, path)})`,
      };
      return listing(offered, main.model().contextWindow, full, briefly(offered, full));
    },
    async commands() {
      const skills = (await definitions("skills")).filter(({ fields }) => fields["user-invocable"] !== false);
      const all = [...(await opened("commands")), ...skills];
      return all.map((one) => commandFrom(one, host.paths, () => use(one)));
    },
    mayRead: (path) => [...folders].some((folder) => folder && isInside(folder, path)) && !isSecretName(basename(path)),
  };
}

/** The folder that holds a skill's own files. */
function folderOf({ path }: Definition): string | undefined {
  return basename(path).toLowerCase() === "skill.md" ? dirname(path) : undefined;
}

/** A plugin's skills share a long path, which is given once. */
function briefly(skills: readonly Definition[], { label }: Listing): Listing {
  const keys = new Set<string>();
  const short = new Set<Definition>();
  for (const one of skills) {
    const { plugin, boundary, name, path } = one;
    if (!plugin || path !== `${boundary}/skills/${name.slice(plugin.length + 1)}/SKILL.md`) continue;
    keys.add(`${plugin}:NAME is ${boundary}/skills/NAME/SKILL.md`);
    short.add(one);
  }
  return { heading: [HEADING, ...keys].join("\n"), label: (one) => (short.has(one) ? one.name : label(one)) };
}

function commandFrom(definition: Definition, paths: Paths, onRun: () => Promise<void>): PromptCommand {
  const { name, description, fields, plugin, boundary } = definition;
  const folder = folderOf(definition);

  async function expand(args: string): Promise<string> {
    await onRun();
    const places: Record<string, string | undefined> = {
      SKILL_DIR: folder,
      PLUGIN_ROOT: plugin && boundary,
      PROJECT_DIR: paths.workspace,
    };
    const body = (await bodyOf(paths, definition)).replace(
      /\$\{CLAUDE_(\w+)\}/g,
      (text, key: string) => places[key] ?? text,
    );
    // A skill is mostly prose and scripts, so it has numbered arguments only if it says that it takes some.
    const filled = withArguments(body, args, !folder || "argument-hint" in fields || "arguments" in fields);
    const notes = [folder && `(This skill's own files are in ${folder}.)`, INLINE_COMMAND.test(body) && NOT_RUN];
    return [filled, ...notes].filter(Boolean).join("\n\n");
  }
  return { name, summary: description, takes: "[arguments]", expand };
}

/** Fills in the placeholders in one pass, so that an argument stays as it was typed. Nothing that was typed is dropped. */
function withArguments(template: string, args: string, takesNumbers: boolean): string {
  const words = [...args.matchAll(/"([^"]*)"|'([^']*)'|(\S+)/g)].map(
    ([, double, single, bare]) => double ?? single ?? bare,
  );
  // They count from `$0` in today's Claude Code, and from `$1` elsewhere. One past a gap, such as a lone `$5`, is text.
  const digits = takesNumbers ? [...template.matchAll(PLACEHOLDER)].map(([, , digit]) => Number(digit)) : [];
  const first = digits.includes(0) ? 0 : 1;
  const gap = Array.from({ length: 11 }, (_, at) => first + at).find((digit) => !digits.includes(digit)) ?? first;
  const unplaced = new Set(words.keys());
  const filled = template.replace(PLACEHOLDER, (text, index?: string, digit?: string) => {
    if (digit !== undefined && Number(digit) >= gap) return text;
    if (index === undefined && digit === undefined) {
      unplaced.clear();
      return args;
    }
    const at = index === undefined ? Number(digit) - first : Number(index);
    unplaced.delete(at);
    return words[at] ?? "";
  });
  return unplaced.size > 0 ? `${filled}\n\n${args}` : filled;
}
