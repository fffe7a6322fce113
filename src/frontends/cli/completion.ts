import type { Subcommand } from "../../kernel/feature.ts";
import { ConfigError } from "../../util/errors.ts";
import { shellQuoted } from "../../util/escape.ts";
import { EXIT } from "../../util/exit.ts";
import { type Flags, oneOf, spellingsOf } from "../../util/flags.ts";
import { MAIN_FLAGS } from "./flags.ts";

/** What follows a flag: one of some words, a path, or something that cannot be guessed. */
type Value = readonly string[] | "folder" | "file" | "any";
type Option = { names: string[]; help: string; value?: Value };
/** What may be typed at one place: first, where `name` is empty, or after that subcommand. */
type Level = { name: string; options: Option[]; words: { word: string; help: string }[] };

const SHELLS = ["bash", "zsh", "fish"] as const;
const PATHS: Readonly<Record<string, Value>> = { DIR: "folder", FILE: "file" };

export const completion: Subcommand = {
  takes: [SHELLS.join("|")],
  words: SHELLS,
  about: `Prints a script that completes commands and flags. To use it, add a line to the shell's start-up file:

  ~/.bashrc                    eval "$(zencode completion bash)"
  ~/.zshrc, after compinit     eval "$(zencode completion zsh)"
  ~/.config/fish/config.fish   zencode completion fish | source`,
  flags: {},
  async run({ positionals: [shell, extra] }, program) {
    if (!shell || extra) throw new ConfigError("Name one shell: zencode completion bash, zsh or fish.");
    const script = { bash, zsh, fish }[oneOf("The shell", shell, SHELLS)];
    const commands = Object.entries(program.commands);
    const words = commands.map(([word, { summary }]) => ({ word, help: summary }));
    const below = commands.map(async ([name, { load }]): Promise<Level> => {
      const { flags, words = [] } = await load();
      const options = optionsOf({ ...flags, help: MAIN_FLAGS.help });
      return { name, options, words: words.map((word) => ({ word, help: "" })) };
    });
    process.stdout.write(script({ name: "", options: optionsOf(MAIN_FLAGS), words }, await Promise.all(below)));
    return EXIT.done;
  },
};

function optionsOf(flags: Flags): Option[] {
  return Object.entries(flags).map(([name, flag]) => ({
    names: spellingsOf(name, flag),
    help: flag.help,
    value: flag.value ? (flag.choices ?? PATHS[flag.value] ?? "any") : undefined,
  }));
}

const namesOf = (options: readonly Option[]): string[] => options.flatMap(({ names }) => names);
const wordsOf = ({ words }: Level): string[] => words.map(({ word }) => word);

/** The arms of a `case` on "COMMAND PREVIOUS-WORD", one for each flag that takes a value. */
function valueArms(levels: readonly Level[], complete: (value: Value) => string): string {
  const arms = levels.flatMap(({ name, options }) =>
    options.flatMap(({ names, value }) =>
      value ? `    ${names.map((flag) => `"${name} ${flag}"`).join("|")}) ${complete(value)}; return ;;` : [],
    ),
  );
  return arms.join("\n");
}

/** Sets `cmd` to the first of `words` that is neither a flag nor a flag's value, as the command does. A prompt is none. */
function findCommand(top: Level, words: string): string {
  return `local word cmd="" skip="" rest=""
  for word in ${words}; do
    if [[ -n $cmd ]]; then rest=1; continue; fi
    if [[ $word == "=" ]]; then skip=1; continue; fi
    if [[ -n $skip ]]; then skip=""; continue; fi
    case $word in
      ${namesOf(top.options.filter(({ value }) => value)).join("|")}) skip=1 ;;
      -p|--print) cmd=prompt ;;
      -*) ;;
      *) cmd=$word ;;
    esac
  done
  case $cmd in ""|${wordsOf(top).join("|")}) ;; *) cmd="" rest=1 ;; esac`;
}

function bash(top: Level, below: readonly Level[]): string {
  const complete = (value: Value): string => {
    if (typeof value !== "string") return `COMPREPLY=($(compgen -W "${value.join(" ")}" -- "$cur"))`;
    // With no reply, bash itself offers paths. Bash 3, which macOS has, lacks compopt and so offers files too.
    const options = { file: "-o default", folder: "+o default -o dirnames", any: "+o default" };
    return `compopt ${options[value]} 2>/dev/null`;
  };
  const arm = (level: Level): string =>
    `    "${level.name}") flags="${namesOf(level.options).join(" ")}" words="${wordsOf(level).join(" ")}" ;;`;
  return `_zencode() {
  local cur=\${COMP_WORDS[COMP_CWORD]} prev=\${COMP_WORDS[COMP_CWORD-1]} flags words
  if [[ $cur == "=" ]]; then cur=""; elif [[ $prev == "=" ]]; then prev=\${COMP_WORDS[COMP_CWORD-2]}; fi
  ${findCommand(top, `"\${COMP_WORDS[@]:1:COMP_CWORD-1}"`)}
  COMPREPLY=()
  case "$cmd $prev" in
${valueArms([top, ...below], complete)}
  esac
  case $cmd in
${[top, ...below].map(arm).join("\n")}
  esac
  if [[ $cur == -* ]]; then words=$flags; elif [[ -n $rest ]]; then words=""; fi
  COMPREPLY=($(compgen -W "$words" -- "$cur"))
}
complete -o default -F _zencode zencode
`;
}

function zsh(top: Level, below: readonly Level[]): string {
  const complete = (value: Value): string =>
    typeof value === "string" ? { file: "_files", folder: "_files -/", any: ":" }[value] : `compadd ${value.join(" ")}`;
  const item = (name: string, help: string): string => shellQuoted(help ? `${name}:${help}` : name);
  const arm = ({ name, options, words }: Level): string => {
    const flags = options.flatMap(({ names, help }) => names.map((flag) => item(flag, help)));
    const choices = words.map(({ word, help }) => item(word, help));
    return `    "${name}") flags=(${flags.join(" ")}) choices=(${choices.join(" ")}) ;;`;
  };
  return `#compdef zencode
_zencode() {
  local prev=\${words[CURRENT-1]}
  local -a flags choices
  if [[ $PREFIX == --*=* ]]; then prev=\${PREFIX%%=*}; compset -P 1 '*='; fi
  ${findCommand(top, `"\${(@)words[2,CURRENT-1]}"`)}
  case "$cmd $prev" in
${valueArms([top, ...below], complete)}
  esac
  case $cmd in
${[top, ...below].map(arm).join("\n")}
  esac
  if [[ $PREFIX == -* ]]; then _describe flag flags
  elif [[ -z $rest && $#choices -gt 0 ]]; then _describe command choices
  else _files
  fi
}
# Saved in fpath, this file is itself the function, and has to answer the first Tab.
if [[ \${funcstack[1]} == _zencode ]]; then _zencode; else compdef _zencode zencode; fi
`;
}

function fish(top: Level, below: readonly Level[]): string {
  const text = (words: string): string => `'${words.replace(/['\\]/g, "\\$&")}'`;
  const complete = (value: Value): string =>
    typeof value === "string"
      ? { file: "-rF", folder: "-xa '(__fish_complete_directories)'", any: "-x" }[value]
      : `-xa ${text(value.join(" "))}`;
  const seen = (names: readonly string[]): string => `__fish_seen_subcommand_from ${names.join(" ")}`;
  const line = (condition: string, help: string, ...parts: string[]): string =>
    `complete -c zencode -n ${text(condition)} ${parts.join(" ")} -d ${text(help)}\n`;
  const flag = (name: string): string => (name.startsWith("--") ? `-l ${name.slice(2)}` : `-s ${name.slice(1)}`);
  const lines = [top, ...below].flatMap((level) => {
    const noWordYet = `not ${seen(wordsOf(level))}`;
    const here = level.name ? seen([level.name]) : noWordYet;
    return [
      ...level.words.map(({ word, help }) => line(level.name ? `${here}; and ${noWordYet}` : here, help, "-fa", word)),
      ...level.options.map(({ names, help, value }) =>
        line(here, help, ...names.map(flag), value ? complete(value) : ""),
      ),
    ];
  });
  return lines.join("");
}
