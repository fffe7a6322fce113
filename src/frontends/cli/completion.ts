// Each shell's script only asks ZenCode what could end the line, so the rules are written once and never go stale.

import type { Subcommand, Subcommands } from "../../kernel/feature.ts";
import { ConfigError } from "../../util/errors.ts";
import { EXIT } from "../../util/exit.ts";
import { type Flags, oneOf, spellingsOf } from "../../util/flags.ts";
import { stdout } from "../../util/print.ts";
import { firstWordOf, MAIN_FLAGS } from "./flags.ts";

/** With no answer, each falls back on paths. */
const SCRIPTS = {
  bash: `_zencode() {
  # To bash, what follows "=" is a word of its own.
  COMPREPLY=($(command zencode completion --line="\${COMP_LINE:0:COMP_POINT}" | cut -f1 | sed 's/.*=//'))
}
complete -o default -F _zencode zencode`,
  zsh: `#compdef zencode
_zencode() {
  local -a offers=(\${(f)"$(command zencode completion --line="\${words[1,CURRENT]}" | tr '\\t' :)"})
  if (( $#offers )); then _describe zencode offers; else compset -P 1 '--*='; _files; fi
}
# Saved in fpath, this file is itself the function, and has to answer the first Tab.
if [[ \${funcstack[1]} == _zencode ]]; then _zencode; else compdef _zencode zencode; fi`,
  fish: `function __zencode_ask
  set -g __zencode_offers (command zencode completion --line=(commandline -cp))
  set -q __zencode_offers[1]
end
complete -c zencode -n __zencode_ask -fa '$__zencode_offers'`,
};
const SHELLS = ["bash", "zsh", "fish"] as const;
const FLAGS = { line: { value: "TEXT", help: "for the scripts: list what could end this command line" } } as const;
const WORD = /(?:"[^"]*"|'[^']*'|\\.|\S)+/g;

type Offer = [word: string, help?: string];

export const completion: Subcommand<typeof FLAGS> = {
  takes: [SHELLS.join("|")],
  words: SHELLS,
  about: `Prints a script that completes commands and flags. To use it, add a line to the shell's start-up file:

  ~/.bashrc                    eval "$(zencode completion bash)"
  ~/.zshrc, after compinit     eval "$(zencode completion zsh)"
  ~/.config/fish/config.fish   zencode completion fish | source`,
  flags: FLAGS,
  async run({ values: { line }, positionals: [shell, extra] }, { commands }) {
    if (shell && !extra && !line) stdout().write(`${SCRIPTS[oneOf("The shell", shell, SHELLS)]}\n`);
    else if (line && !shell) {
      const [, ...before] = line.match(WORD) ?? [];
      const typed = line.endsWith(" ") ? "" : (before.pop() ?? "");
      const offers = (await offersFor(typed, before, commands)).filter(([word]) => word.startsWith(typed));
      for (const offer of offers) stdout().write(`${offer.join("\t")}\n`);
    } else throw new ConfigError("Name one shell: zencode completion bash, zsh or fish.");
    return EXIT.done;
  },
};

async function offersFor(typed: string, before: readonly string[], commands: Subcommands): Promise<Offer[]> {
  const first = firstWordOf(before);
  const command = first && Object.hasOwn(commands, first.value) ? await commands[first.value]?.load() : undefined;
  const flags: Flags = command ? { ...command.flags, help: MAIN_FLAGS.help } : MAIN_FLAGS;
  const spellings = Object.entries(flags).flatMap(([name, flag]) =>
    spellingsOf(name, flag).map((word) => ({ word, ...flag })),
  );
  const [joined = "", previous = before.at(-1)] = /^(--[^=]+)=/.exec(typed) ?? [];
  const unfinished = spellings.find(({ word, value }) => value && word === previous);
  if (unfinished) return (unfinished.choices ?? []).map((choice) => [joined + choice]);
  if (typed.startsWith("-")) return spellings.map(({ word, help }) => [word, help]);
  if (!first) return Object.entries(commands).map(([name, { summary }]) => [name, summary]);
  return first.index === before.length - 1 ? (command?.words ?? []).map((word) => [word]) : [];
}
