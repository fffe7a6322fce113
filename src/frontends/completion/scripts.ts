import { shellQuoted } from "../../util/quoting.ts";
import type { Flag, Grammar, Value } from "./grammar.ts";

export const SCRIPTS = { bash, zsh, fish };

const namesOf = (flags: readonly Flag[]): string[] => flags.flatMap(({ names }) => names);

/** The arms of a `case` on "COMMAND PREVIOUS-WORD", one for each flag that takes a value. */
function valueArms({ flags, commands }: Grammar, complete: (value: Value) => string): string {
  return [{ name: "", flags }, ...commands]
    .flatMap(({ name, flags: own }) =>
      own.flatMap(({ names, value }) =>
        value ? `    ${names.map((flag) => `"${name} ${flag}"`).join("|")}) ${complete(value)}; return ;;` : [],
      ),
    )
    .join("\n");
}

/** Sets `cmd` to the first of `words` that is neither a flag nor a flag's value, as the command itself does. */
function findCommand({ flags }: Grammar, words: string): string {
  return `local word cmd="" skip="" rest=""
  for word in ${words}; do
    if [[ -n $cmd ]]; then rest=1; continue; fi
    if [[ $word == "=" ]]; then skip=1; continue; fi
    if [[ -n $skip ]]; then skip=""; continue; fi
    case $word in
      ${namesOf(flags.filter(({ value }) => value)).join("|")}) skip=1 ;;
      -p|--print) cmd=prompt ;;
      -*) ;;
      *) cmd=$word ;;
    esac
  done`;
}

/** After a prompt, the main command's flags still apply. */
function forgetPrompt({ commands }: Grammar): string {
  return `case $cmd in ""|${commands.map(({ name }) => name).join("|")}) ;; *) cmd="" rest=1 ;; esac`;
}

function bash(grammar: Grammar): string {
  const complete = (value: Value): string => {
    if (typeof value !== "string") return `COMPREPLY=($(compgen -W "${value.join(" ")}" -- "$cur"))`;
    // With no reply, bash itself offers paths. Bash 3, which macOS has, lacks compopt and so offers files too.
    const options = { file: "-o default", folder: "+o default -o dirnames", any: "+o default" };
    return `compopt ${options[value]} 2>/dev/null`;
  };
  const arm = (name: string, flags: readonly Flag[], words: readonly string[]): string =>
    `    "${name}") flags="${namesOf(flags).join(" ")}" words="${words.join(" ")}" ;;`;
  const names = grammar.commands.map(({ name }) => name);
  return `_zencode() {
  local cur=\${COMP_WORDS[COMP_CWORD]} prev=\${COMP_WORDS[COMP_CWORD-1]} flags words
  if [[ $cur == "=" ]]; then cur=""; elif [[ $prev == "=" ]]; then prev=\${COMP_WORDS[COMP_CWORD-2]}; fi
  ${findCommand(grammar, `"\${COMP_WORDS[@]:1:COMP_CWORD-1}"`)}
  ${forgetPrompt(grammar)}
  COMPREPLY=()
  case "$cmd $prev" in
${valueArms(grammar, complete)}
  esac
  case $cmd in
${[arm("", grammar.flags, names), ...grammar.commands.map(({ name, flags, words }) => arm(name, flags, words))].join("\n")}
  esac
  if [[ $cur == -* ]]; then words=$flags; elif [[ -n $rest ]]; then words=""; fi
  COMPREPLY=($(compgen -W "$words" -- "$cur"))
}
complete -o default -F _zencode zencode
`;
}

function zsh(grammar: Grammar): string {
  const complete = (value: Value): string =>
    typeof value === "string" ? { file: "_files", folder: "_files -/", any: ":" }[value] : `compadd ${value.join(" ")}`;
  const item = (name: string, description: string): string =>
    shellQuoted(description ? `${name}:${description}` : name);
  const arm = (name: string, flags: readonly Flag[], choices: readonly string[]): string => {
    const items = flags.flatMap(({ names, description }) => names.map((flag) => item(flag, description)));
    return `    "${name}") flags=(${items.join(" ")}) choices=(${choices.join(" ")}) ;;`;
  };
  const commands = grammar.commands.map(({ name, summary }) => item(name, summary));
  return `#compdef zencode
_zencode() {
  local prev=\${words[CURRENT-1]}
  local -a flags choices
  if [[ $PREFIX == --*=* ]]; then prev=\${PREFIX%%=*}; compset -P 1 '*='; fi
  ${findCommand(grammar, `"\${(@)words[2,CURRENT-1]}"`)}
  ${forgetPrompt(grammar)}
  case "$cmd $prev" in
${valueArms(grammar, complete)}
  esac
  case $cmd in
${[arm("", grammar.flags, commands), ...grammar.commands.map(({ name, flags, words }) => arm(name, flags, words))].join("\n")}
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

function fish({ flags, commands }: Grammar): string {
  const text = (words: string): string => `'${words.replace(/['\\]/g, "\\$&")}'`;
  const complete = (value: Value): string =>
    typeof value === "string"
      ? { file: "-rF", folder: "-xa '(__fish_complete_directories)'", any: "-x" }[value]
      : `-xa ${text(value.join(" "))}`;
  const line = (condition: string, ...parts: (string | undefined)[]): string =>
    ["complete -c zencode -n", text(condition), ...parts].filter(Boolean).join(" ");
  const flagLine = (condition: string, { names, description, value }: Flag): string =>
    line(
      condition,
      ...names.map((name) => (name.startsWith("--") ? `-l ${name.slice(2)}` : `-s ${name.slice(1)}`)),
      value && complete(value),
      description && `-d ${text(description)}`,
    );
  const seen = (names: readonly string[]): string => `__fish_seen_subcommand_from ${names.join(" ")}`;
  const atTop = `not ${seen(commands.map(({ name }) => name))}`;
  const lines = [
    ...flags.map((flag) => flagLine(atTop, flag)),
    ...commands.flatMap(({ name, summary, words, flags: own }) => [
      line(atTop, `-fa ${name} -d ${text(summary)}`),
      ...(words.length > 0 ? [line(`${seen([name])}; and not ${seen(words)}`, `-fa ${text(words.join(" "))}`)] : []),
      ...own.map((flag) => flagLine(seen([name]), flag)),
    ]),
  ];
  return `${lines.join("\n")}\n`;
}
