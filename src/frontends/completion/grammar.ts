import { MODES } from "../../kernel/approval.ts";
import type { Program } from "../../kernel/feature.ts";
import { THINKING_LEVELS } from "../../kernel/model.ts";
import { MAIN_FLAGS } from "../cli/flags.ts";

/** What follows a flag: one of some words, a path, or something that cannot be guessed. */
export type Value = readonly string[] | "folder" | "file" | "any";
export type Flag = { names: readonly string[]; description: string; value?: Value };
/** `words` may follow the command's name. */
export type CompletedCommand = { name: string; summary: string; words: readonly string[]; flags: readonly Flag[] };
export type Grammar = { flags: readonly Flag[]; commands: readonly CompletedCommand[] };

const CHOICES: Readonly<Record<string, readonly string[]>> = { "--mode": MODES, "--thinking": THINKING_LEVELS };
const FORMATS = ["text", "json"];
const FLAG = /(?<![\w-])(?:(-\w), )?(--[a-z][\w-]*|-[a-zA-Z])\b(?: ([A-Z][A-Z/=_:]*|"[A-Z]|[a-z-]+(?:\|[a-z-]+)+))?/g;

/** From the table of flags and each command's own usage text, so that completion cannot fall behind them. */
export async function readGrammar(program: Program): Promise<Grammar> {
  const described = flagsIn((await program.help()).split("\n").filter((line) => /^ +-/.test(line)));
  const flags = Object.entries(MAIN_FLAGS).map(([name, flag]): Flag => {
    const names = [...("short" in flag ? [`-${flag.short}`] : []), `--${name}`];
    const { description = "", value = "any" } = described.find((known) => known.names.includes(`--${name}`)) ?? {};
    if (flag.type === "boolean") return { names, description };
    return { names, description, value: name === "output-format" ? [...FORMATS, "stream-json"] : value };
  });
  const commands = await Promise.all(
    Object.entries(program.commands).map(async ([name, { summary, load }]) => ({
      name,
      summary,
      ...readUsage(name, (await load()).usage, flags),
    })),
  );
  return { flags, commands };
}

function readUsage(name: string, usage: string, main: readonly Flag[]): Pick<CompletedCommand, "words" | "flags"> {
  const lines = usage.split("\n");
  const synopses = lines.flatMap((line) => new RegExp(`^(?:Usage:)? +zencode ${name}\\b(.*)`).exec(line)?.[1] ?? []);
  const words = synopses.flatMap((rest) => /^ \[?([a-z]+(?:\|[a-z]+)*)\b/.exec(rest)?.[1]?.split("|") ?? []);
  const flags: Flag[] = [];
  for (const flag of flagsIn([...lines.filter((line) => /^ +-/.test(line)), ...synopses, "-h"])) {
    // A usage text may give only one spelling of a flag that the main command has too, or leave out its value.
    const same = main.find(({ names }) => flag.names.every((spelling) => names.includes(spelling)));
    const whole = {
      names: same?.names ?? flag.names,
      description: flag.description || (Array.isArray(flag.value) ? "" : (same?.description ?? "")),
      value: flag.value ?? same?.value,
    };
    if (!flags.some(({ names }) => names.some((spelling) => whole.names.includes(spelling)))) flags.push(whole);
  }
  return { words: [...new Set(words)], flags };
}

function flagsIn(lines: readonly string[]): Flag[] {
  return lines.flatMap((line) =>
    [...line.matchAll(FLAG)].map(([, short, name = "", placeholder], index) => ({
      names: short ? [short, name] : [name],
      description: index === 0 ? (line.trim().split(/ {2,}/)[1] ?? "") : "",
      value: placeholder === undefined ? undefined : valueFor(name, placeholder),
    })),
  );
}

function valueFor(flag: string, placeholder: string): Value {
  if (placeholder.includes("|")) return placeholder.split("|");
  const byPlaceholder: Record<string, Value> = { DIR: "folder", FILE: "file", FORMAT: FORMATS };
  return CHOICES[flag] ?? byPlaceholder[placeholder] ?? "any";
}
