import type { Subcommand } from "../../kernel/feature.ts";
import { ConfigError } from "../../util/errors.ts";
import { EXIT } from "../../util/exit.ts";
import { oneOf, parseFlags } from "../../util/flags.ts";
import { readGrammar } from "../completion/grammar.ts";
import { SCRIPTS } from "../completion/scripts.ts";

export const completion: Subcommand = {
  usage: `Usage: zencode completion bash|zsh|fish

Prints a script that completes commands and flags. To use it, add a line to the shell's start-up file:

  ~/.bashrc                    eval "$(zencode completion bash)"
  ~/.zshrc, after compinit     eval "$(zencode completion zsh)"
  ~/.config/fish/config.fish   zencode completion fish | source`,

  async run(args, program) {
    const { positionals } = parseFlags(args, {});
    const shell = oneOf("The shell", positionals[0], ["bash", "zsh", "fish"]);
    if (!shell || positionals.length > 1)
      throw new ConfigError("Name one shell: zencode completion bash, zsh or fish.");
    process.stdout.write(SCRIPTS[shell](await readGrammar(program)));
    return EXIT.done;
  },
};
