import { basename } from "node:path";
import type { CommandArgument, ParsedScript, WordPart } from "unbash";
import { escapePath, UNKNOWN_TEXT, UNKNOWN_WORDS } from "../wildcard.ts";

/** A word as the program will get it, as far as that can be known without running anything. */
export interface Word {
  /** With quotes removed, and a mark for each piece that is not known. */
  text: string;
  /** The pattern, if the shell will match it against file names. */
  glob?: string;
}

const FOLDER_VARIABLES: ReadonlyMap<string, string> = new Map([
  ["$HOME", "~"],
  ["$PWD", "."],
]);
const SIMPLE_BRACES = /^\{[^{}'"\\$`*?[]*,[^{}'"\\$`*?[]*\}$/;
/** Braces in a longer word are left unknown, since expanding them multiplies its size. */
const MAX_EXPANDED = 200;
const SHOWN_LENGTH = 80;

/** Usually one word, but `a{b,c}` is two. */
export function wordsOf(node: CommandArgument): Word[] {
  if (node.type === "Assignment") {
    const value = node.value.type === "Word" ? textOf(node.value.parts, node.value.value) : UNKNOWN_TEXT;
    return [{ text: `${node.name}=${value}` }];
  }
  const { parts } = node;
  if (!parts) return [{ text: node.value }];
  const short = node.text.length <= MAX_EXPANDED;
  const braces = parts.find((part) => short && part.type === "BraceExpansion" && SIMPLE_BRACES.test(part.text));
  return (braces?.text.slice(1, -1).split(",") ?? [""]).flatMap((choice) => {
    const texts = parts.map((part) => (part === braces ? choice : partText(part, false)));
    if (braces && texts.join("") === "") return [];
    if (!parts.some((part) => part.type === "Glob")) return [{ text: texts.join("") }];
    const glob = parts.map((part, index) => (part.type === "Glob" ? part.text : escapePath(texts[index] ?? "")));
    return [{ text: texts.join(""), glob: glob.join("") }];
  });
}

/** For where the shell does not split words: an assignment, a heredoc. */
export function textOf(parts: readonly WordPart[] | undefined, plain: string): string {
  return parts?.map((part) => partText(part, true)).join("") ?? plain;
}

function partText(part: WordPart, quoted: boolean): string {
  const unknown = quoted && !/^\$\{?@|\[@\]/.test(part.text) ? UNKNOWN_TEXT : UNKNOWN_WORDS;
  switch (part.type) {
    case "Literal":
    case "SingleQuoted":
      return part.value;
    case "AnsiCQuoted":
      return part.value.split("\0")[0] ?? ""; // bash ends the string at a NUL
    case "DoubleQuoted":
    case "LocaleString":
      return textOf(part.parts, "");
    case "SimpleExpansion":
    case "ParameterExpansion":
      if (/^\$[?$!#]$/.test(part.text)) return UNKNOWN_TEXT;
      return FOLDER_VARIABLES.get(part.text.replace(/[{}]/g, "")) ?? unknown;
    case "CommandExpansion":
      return (quoted ? heredocText(part.script) : undefined) ?? unknown;
    case "BraceExpansion":
      return UNKNOWN_WORDS;
    default:
      return UNKNOWN_TEXT;
  }
}

/** The text of `$(cat <<'EOF' … EOF)`, which is how models write a commit message. */
export function heredocText(script: ParsedScript | undefined): string | undefined {
  const command = script?.commands.length === 1 ? script.commands[0]?.command : undefined;
  if (command?.type !== "Command" || command.name?.text !== "cat") return undefined;
  const [only, ...others] = [...command.prefix, ...command.suffix];
  if (only?.type !== "HereDoc" || only.operator !== "<<" || !only.delimiter?.quoted || others.length > 0) {
    return undefined;
  }
  return only.body.text.trimEnd();
}

export function joined(words: readonly Word[]): string {
  return words.map(({ text }) => text).join(" ");
}

/** For a message. */
export function shown(words: readonly Word[]): string {
  const text = joined(words.slice(0, SHOWN_LENGTH)).replaceAll(UNKNOWN_TEXT, "…").replaceAll(UNKNOWN_WORDS, "…");
  return `\`${text.length > SHOWN_LENGTH ? `${text.slice(0, SHOWN_LENGTH).toWellFormed()}…` : text}\``;
}

/** Programs whose second word says what they do, each with those of its global options that take a value. */
const SUBCOMMANDS: ReadonlyMap<string, string> = new Map(
  Object.entries({
    git: "-C -c --git-dir --work-tree --namespace --config-env --attr-source",
    npm: "-w -C --workspace --prefix --registry --loglevel --userconfig --cache",
    pnpm: "-C -F --dir --filter",
    yarn: "--cwd",
    bun: "--cwd --filter",
    cargo: "-C -Z --config --color",
    go: "-C",
    docker: "-H -c -l --host --context --config --log-level",
    podman: "-c --connection --url",
    kubectl: "-n -s --namespace --context --kubeconfig --cluster --server --user",
    helm: "-n --namespace --kube-context --kubeconfig",
    gh: "-R --repo",
    aws: "--profile --region --output --endpoint-url",
    uv: "--directory --project",
    poetry: "-C -P --directory --project",
    apt: "-o -t -c",
    "apt-get": "-o -t -c",
    ...Object.fromEntries(
      "pip pip3 pipenv gem bundle brew deno dotnet composer conda terraform twine systemctl gcloud mvn gradle mix"
        .split(" ")
        .map((name) => [name, ""]),
    ),
  }),
);

export function programOf(words: readonly Word[]): string {
  return basename(words[0]?.text ?? "");
}

export function hasSubcommands(program: string): boolean {
  return SUBCOMMANDS.has(program);
}

export function isOption({ text }: Word): boolean {
  return text.startsWith("-") && text !== "-";
}

/** Parts the leading options, with their values, from the rest. `valued` lists those that take a value. */
export function splitOptions(args: readonly Word[], valued: string): { options: Word[]; rest: Word[] } {
  const names = valued.split(" ");
  let end = 0;
  for (let word = args[end]; word && /^[-+]./s.test(word.text); word = args[end]) {
    const { text } = word;
    end++;
    if (text === "--") break;
    const takesValue = text.startsWith("--")
      ? names.some((name) => name.startsWith(text)) // a long option may be cut short
      : [...text.slice(1)].findIndex((letter) => names.includes(`-${letter}`)) === text.length - 2;
    if (takesValue) end++;
  }
  return { options: args.slice(0, end), rest: args.slice(end) };
}

/** The options between a program such as git and its subcommand. */
export function globalOptions(words: readonly Word[]): Word[] {
  const valued = SUBCOMMANDS.get(programOf(words));
  return valued === undefined ? [] : splitOptions(words.slice(1), valued).options;
}

/** `/usr/bin/git -C x push` as `git push`. */
export function normalized(words: readonly Word[]): Word[] {
  return [{ text: programOf(words) }, ...words.slice(1 + globalOptions(words).length)];
}

/** The options among these words, with `-rf` as `-r` and `-f`, and `--mode=x` as `--mode` too. */
export function optionsIn(texts: readonly string[]): Set<string> {
  const end = texts.indexOf("--");
  const options = texts.slice(0, end < 0 ? undefined : end).flatMap((text) => {
    if (/^-[a-z]+$/i.test(text)) return [...text.slice(1)].map((letter) => `-${letter}`);
    return text.startsWith("-") ? [text, text.replace(/=.*/s, "")] : [];
  });
  return new Set(options);
}

/** The arguments that are neither options nor the values of those in `valued`. */
export function operandsOf(args: readonly Word[], valued = ""): Word[] {
  const names = valued.split(" ");
  const end = args.findIndex(({ text }) => text === "--");
  return args.filter((word, index) => {
    if (end >= 0 && index >= end) return index > end;
    const before = args[index - 1]?.text;
    return !isOption(word) && !(before && names.includes(before));
  });
}
