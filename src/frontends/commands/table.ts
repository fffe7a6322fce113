import type { Command } from "../../kernel/extension.ts";
import { checkArgument } from "../../util/errors.ts";
import { oneLine } from "../../util/escape.ts";
import { didYouMean } from "../../util/words.ts";
import { builtInCommands } from "./built-in.ts";
import type { FrontEnd } from "./ui.ts";

/** A path, such as `/usr/bin/env is missing`, is a prompt and not a command. */
const INVOCATION = /^\/([\p{L}\p{N}_:.-]+)(?:\s+|$)/u;
const TYPABLE = /^[^\s\p{C}]+$/u;
const ALIASES = new Map([
  ["clear", "new"],
  ["exit", "quit"],
  ["login", "model"],
  ["rename", "name"],
]);
const SUMMARY_LENGTH = 60;

/** The slash commands that the terminal, line mode and editors all serve: the built-in ones, then the features'. */
export class CommandTable {
  /** As last loaded, in the order that lists show them. */
  all: readonly Command[];
  readonly #builtIn: readonly Command[];
  readonly #front: FrontEnd;

  constructor(front: FrontEnd) {
    const help = { name: "help", summary: "List the commands", anytime: true, run: () => this.#help() };
    this.#front = front;
    this.#builtIn = [help, ...builtInCommands(front)];
    this.all = this.#builtIn;
  }

  /** The features' commands belong to one session, and a server may add more at any time. */
  async reload(): Promise<readonly Command[]> {
    const { handle } = this.#front;
    const added = handle.isOpen ? await handle.agent.commands() : [];
    this.all = [...this.#builtIn, ...added.filter(({ name }) => TYPABLE.test(name) && !named(this.#builtIn, name))];
    return this.all;
  }

  /** Whether the text names a command that need not wait for the running turn. */
  runsAnytime(text: string): boolean {
    const command = named(this.all, INVOCATION.exec(text)?.[1] ?? "");
    return command !== undefined && "run" in command && command.anytime === true;
  }

  /**
   * What the text asks for. Undefined if it is to be sent as a prompt, which the agent expands if it names one.
   * Throws if a command takes no argument and has one, or if the text is taken for a mistyped command.
   */
  async actionFor(text: string): Promise<((signal: AbortSignal) => Promise<void>) | undefined> {
    const [head, name] = INVOCATION.exec(text) ?? [];
    if (!head || !name) return undefined;
    const command = named(this.#builtIn, name) ?? named(await this.reload(), name);
    const argument = text.slice(head.length).trim();
    // `/tmp is full` may be a prompt. Only a front end with a draft to put it back in can afford to refuse it.
    if (!command && argument && !this.#front.editPrompt) return undefined;
    if (!command) {
      const names = [...this.all.map((known) => known.name), ...ALIASES.keys()];
      throw new Error(`There is no command /${name}.${didYouMean("/", name, names)} /help lists them.`);
    }
    checkArgument(`/${command.name}`, command.takes, argument);
    return "run" in command ? async (signal) => command.run(argument, this.#front.ui, signal) : undefined;
  }

  async #help(): Promise<void> {
    const { ui, keys } = this.#front;
    const commands = await this.reload();
    ui.list(
      commands.map(({ name, takes = "", summary }) => [`/${name} ${takes}`.trim(), oneLine(summary, SUMMARY_LENGTH)]),
    );
    if (keys) ui.list(keys);
  }
}

export function isInvocation(text: string): boolean {
  return INVOCATION.test(text);
}

function named(commands: readonly Command[], typed: string): Command | undefined {
  const wanted = [typed.toLowerCase(), ALIASES.get(typed.toLowerCase())];
  return commands.find(({ name }) => wanted.includes(name.toLowerCase()));
}
