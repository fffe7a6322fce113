// A flag is declared once. Parsing, `--help` and shell completion all follow from the declaration.

import { type ParseArgsConfig, parseArgs } from "node:util";
import { ConfigError, codeOf, messageOf } from "./errors.ts";
import { didYouMean } from "./words.ts";

export interface Flag {
  short?: string;
  /** The name of what follows it; completion offers paths for `DIR` and `FILE`. Without this, it is a switch. */
  value?: string;
  /** The value must be one of these, in any letter case. */
  choices?: readonly string[];
  /** Such as `wholeNumber`. */
  parse?(flag: string, text: string): number;
  multiple?: true;
  help: string;
}

export type Flags = Readonly<Record<string, Flag>>;

type ValueOf<F> = F extends { multiple: true }
  ? string[]
  : F extends { choices: readonly (infer Choice)[] }
    ? Choice
    : F extends { parse: unknown }
      ? number
      : F extends { value: string }
        ? string
        : boolean;

export interface Parsed<F extends Flags> {
  values: string extends keyof F ? object : { -readonly [Name in keyof F]?: ValueOf<F[Name]> };
  positionals: string[];
}

export const FOLDER_FLAGS = {
  cwd: { short: "C", value: "DIR", help: "the workspace" },
  trust: { help: "trust this folder's settings for this run" },
} as const satisfies Flags;

/** `advice` follows the cause when the arguments cannot be read. */
export function parseFlags<F extends Flags>(args: readonly string[], flags: F, advice: string): Parsed<F> {
  let parsed: { values: Record<string, unknown>; positionals: string[] };
  try {
    parsed = parseArgs({ args: [...args], options: parserOptions(flags), allowPositionals: true });
  } catch (error) {
    const unknown = codeOf(error) === "ERR_PARSE_ARGS_UNKNOWN_OPTION";
    const cause = unknown ? messageOf(error).replace(/\. .*/s, "") : messageOf(error).replace(/\.$/, "");
    const typed = unknown && /'--([^'=]+)/.exec(cause)?.[1];
    throw new ConfigError(`${cause}.${typed ? didYouMean("--", typed, Object.keys(flags)) : ""} ${advice}`);
  }
  for (const [name, { choices, parse }] of Object.entries(flags)) {
    const given = parsed.values[name];
    if ([given].flat().some((text) => String(text).trim() === "")) throw new ConfigError(`--${name} needs a value.`);
    if (typeof given !== "string") continue;
    if (choices) parsed.values[name] = oneOf(`--${name}`, given, choices);
    if (parse) parsed.values[name] = parse(`--${name}`, given);
  }
  return parsed as Parsed<F>;
}

export function parserOptions(flags: Flags): ParseArgsConfig["options"] {
  return Object.fromEntries(
    Object.entries(flags).map(([name, { short, value, multiple = false }]) => [
      name,
      { type: value ? "string" : "boolean", multiple, ...(short && { short }) },
    ]),
  );
}

export function spellingsOf(name: string, { short }: Flag): string[] {
  return short ? [`-${short}`, `--${name}`] : [`--${name}`];
}

export function oneOf<T extends string>(what: string, text: string, allowed: readonly T[]): T {
  const found = allowed.find((choice) => choice === text.toLowerCase());
  if (!found) throw new ConfigError(`${what} must be one of ${allowed.join(", ")}, not "${text}".`);
  return found;
}

export function wholeNumber(flag: string, text: string): number {
  if (!/^[1-9]\d{0,14}$/.test(text)) throw new ConfigError(`${flag} must be a whole number above 0, not "${text}".`);
  return Number(text);
}

export function amount(flag: string, text: string): number {
  if (!/^\d*\.?\d+$/.test(text) || Number(text) === 0)
    throw new ConfigError(`${flag} must be a number above 0, such as 0.50, not "${text}".`);
  return Number(text);
}
