import { basename } from "node:path";
import { isInside, shownPath } from "../../host/paths.ts";
import { isSecretName } from "../../host/protected-paths.ts";
import { type Definition, definitionsOf, folderOf, type Kind } from "../../settings/definitions.ts";
import {
  type InstructionNeeds,
  type Instructions,
  instructionsIn,
  instructionsText,
  startingInstructions,
} from "../instructions/instructions.ts";
import { commandFrom, INIT_COMMAND, type PromptCommand } from "./commands.ts";

/** What the user and the project have written for the agent. Each part is read once, when it is first needed. */
export interface Knowledge {
  instructions(): readonly Instructions[];
  /** The text of a subfolder's own instructions, or an empty string. */
  instructionsOf(folder: string): string;
  definitions(kind: Kind): Promise<readonly Definition[]>;
  commands(): Promise<PromptCommand[]>;
  /** The parts of the system prompt that come from files. */
  sections(): Promise<string[]>;
  /** Whether this real path belongs to a skill that the model has been told of, and so may be read from anywhere. */
  isSkillFile(path: string): boolean;
}

export function openKnowledge(needs: InstructionNeeds): Knowledge {
  const { workspace } = needs.paths;
  const byFolder = new Map<string, string>();
  const byKind = new Map<Kind, Promise<Definition[]>>();
  let starting: Instructions[] | undefined;
  let skillFolders: string[] = [];

  function instructions(): Instructions[] {
    starting ??= startingInstructions(needs);
    return starting;
  }

  function definitions(kind: Kind): Promise<Definition[]> {
    const loading = byKind.get(kind) ?? definitionsOf(kind, needs);
    byKind.set(kind, loading);
    return loading;
  }

  return {
    instructions,
    definitions,
    instructionsOf(folder) {
      const text = byFolder.get(folder) ?? instructionsText(workspace, instructionsIn(needs, folder, workspace));
      byFolder.set(folder, text);
      return text;
    },
    async commands() {
      const skills = (await definitions("skills")).filter(({ fields }) => fields["user-invocable"] !== false);
      const all = [INIT_COMMAND, ...[...skills, ...(await definitions("commands"))].map(commandFrom)];
      return [...new Map(all.map((command) => [command.name.toLowerCase(), command])).values()];
    },
    async sections() {
      const skills = await definitions("skills");
      skillFolders = skills.flatMap((skill) => folderOf(skill) ?? []);
      const offered = skills.filter(({ fields }) => fields["disable-model-invocation"] !== true);
      return [
        instructionsText(workspace, instructions()),
        listing(
          "# Skills\n\nWhen a skill fits the task, first read its file and follow it.",
          offered.map(({ name, description, path }) => `- ${name} (${shownPath(workspace, path)}): ${description}`),
        ),
        listing(
          "# Agents\n\nThe task tool can hand work to these.",
          (await definitions("agents")).map(({ name, description }) => `- ${name}: ${description}`),
        ),
      ].filter(Boolean);
    },
    isSkillFile: (path) => skillFolders.some((folder) => isInside(folder, path)) && !isSecretName(basename(path)),
  };
}

function listing(heading: string, lines: readonly string[]): string {
  return lines.length > 0 ? [heading, ...lines].join("\n") : "";
}
