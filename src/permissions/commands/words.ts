import type { CommandArgument, ParsedScript, WordPart } from "unbash";
import { escapePath } from "../offers.ts";
import { UNKNOWN_TEXT, UNKNOWN_WORDS } from "../wildcard.ts";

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
