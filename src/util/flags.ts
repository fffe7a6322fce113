import { type ParseArgsConfig, parseArgs } from "node:util";
import { ConfigError, codeOf, messageOf } from "./errors.ts";

export type Flags = NonNullable<ParseArgsConfig["options"]>;
export type Parsed<F extends Flags> = ReturnType<typeof parseArgs<{ options: F; allowPositionals: true }>>;

export const FOLDER_FLAGS = {
  cwd: { type: "string", short: "C" },
  trust: { type: "boolean" },
} as const satisfies Flags;

export function parseFlags<F extends Flags>(args: readonly string[], options: F): Parsed<F> {
  try {
    return parseArgs({ args: [...args], options, allowPositionals: true });
  } catch (error) {
    const unknown = codeOf(error) === "ERR_PARSE_ARGS_UNKNOWN_OPTION";
    const cause = unknown ? messageOf(error).replace(/\. .*/s, "") : messageOf(error).replace(/\.$/, "");
    throw new ConfigError(`${cause}. See zencode --help.`);
  }
}

export function oneOf<T extends string>(flag: string, value: string | undefined, allowed: readonly T[]): T | undefined {
  if (value === undefined) return undefined;
  const found = allowed.find((choice) => choice === value.toLowerCase());
  if (!found) throw new ConfigError(`${flag} must be one of ${allowed.join(", ")}, not "${value}".`);
  return found;
}

export function wholeNumber(flag: string, value: string | undefined): number | undefined {
  if (value === undefined) return undefined;
  if (!/^[1-9]\d{0,14}$/.test(value)) throw new ConfigError(`${flag} must be a whole number above 0, not "${value}".`);
  return Number(value);
}

export function amount(flag: string, value: string | undefined): number | undefined {
  if (value === undefined) return undefined;
  if (!/^\d*\.?\d+$/.test(value) || Number(value) === 0)
    throw new ConfigError(`${flag} must be a number above 0, such as 0.50, not "${value}".`);
  return Number(value);
}
