import { oneLine } from "../../../util/escape.ts";
import type { AgentLink } from "../agent-link.ts";
import { featureUi, rewind } from "./changes.ts";
import type { SlashCommand } from "./command.ts";
import { help } from "./help.ts";
import { inspect } from "./inspect.ts";
import { mode } from "./mode.ts";
import { model } from "./model.ts";
import { SESSION_COMMANDS } from "./sessions.ts";
import { USAGE_COMMANDS } from "./usage.ts";

/** In the order that /help and the menu list them. */
const BUILT_IN: readonly SlashCommand[] = [help, model, mode, rewind, ...USAGE_COMMANDS, inspect, ...SESSION_COMMANDS];
/** A path, such as `/usr/bin/env is missing`, is a prompt and not a command. */
const INVOCATION = /^\/([\p{L}\p{N}_:.-]+)(?:\s+|$)/u;
const SUMMARY_LENGTH = 60;

/** Undefined if the text is not of the form `/name argument`. */
export function invocationIn(text: string): { name: string; argument: string } | undefined {
  const [head, name] = INVOCATION.exec(text) ?? [];
  return head && name ? { name, argument: text.slice(head.length) } : undefined;
}

/** The built-in commands, then those from files and servers, which the agent expands into a prompt. */
export class CommandList {
  all = BUILT_IN;
  readonly #link: AgentLink;
  readonly #changed: () => void;

  constructor(link: AgentLink, changed: () => void) {
    this.#link = link;
    this.#changed = changed;
  }

  find(typed: string): SlashCommand | undefined {
    return named(this.all, typed);
  }

  async reload(): Promise<void> {
    const found = this.#link.isOpen ? await this.#link.agent.commands() : [];
    const added = found
      .filter(({ name }) => invocationIn(`/${name}`)?.name === name && !named(BUILT_IN, name))
      .map(
        (command): SlashCommand => ({
          ...command,
          name: command.name.toLowerCase(),
          summary: oneLine(command.summary, SUMMARY_LENGTH),
          run: (context, argument) =>
            "run" in command
              ? command.run(argument.trim(), featureUi(context), context.signal)
              : context.send(`/${command.name} ${argument}`.trim()),
        }),
      );
    this.all = [...BUILT_IN, ...added];
    this.#changed();
  }
}

function named(commands: readonly SlashCommand[], typed: string): SlashCommand | undefined {
  const wanted = typed.toLowerCase();
  return commands.find(({ name, aliases }) => name === wanted || aliases?.includes(wanted));
}
