import { type ParseArgsConfig, parseArgs } from "node:util";
import { MODES } from "../../kernel/approval.ts";
import { THINKING_LEVELS } from "../../kernel/model.ts";
import type { AgentOptions } from "../../sdk/full.ts";
import { ConfigError, codeOf, messageOf } from "../../util/errors.ts";

type Flags = NonNullable<ParseArgsConfig["options"]>;
export type Parsed<F extends Flags> = ReturnType<typeof parseArgs<{ options: F; allowPositionals: true }>>;

export const FOLDER_FLAGS = {
  cwd: { type: "string", short: "C" },
  trust: { type: "boolean" },
} as const satisfies Flags;

export const AGENT_FLAGS = {
  ...FOLDER_FLAGS,
  model: { type: "string", short: "m", multiple: true },
  "base-url": { type: "string" },
  "context-window": { type: "string" },
  thinking: { type: "string" },
  mode: { type: "string" },
  allow: { type: "string", multiple: true },
  deny: { type: "string", multiple: true },
  continue: { type: "boolean", short: "c" },
  resume: { type: "string", short: "r" },
  fork: { type: "boolean" },
  verify: { type: "string" },
  attempts: { type: "string" },
  "max-steps": { type: "string" },
  "max-cost": { type: "string" },
} as const satisfies Flags;

export const MAIN_FLAGS = {
  ...AGENT_FLAGS,
  print: { type: "boolean", short: "p" },
  plain: { type: "boolean" },
  "output-format": { type: "string" },
  trace: { type: "boolean" },
  help: { type: "boolean", short: "h" },
  version: { type: "boolean", short: "v" },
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

export function agentOptionsFrom(values: Parsed<typeof AGENT_FLAGS>["values"]): AgentOptions {
  if (values.continue && values.resume !== undefined) throw new ConfigError("Give --continue or --resume, not both.");
  for (const flag of ["model", "resume", "verify", "cwd", "base-url"] as const) {
    if ([values[flag]].flat().some((value) => value?.trim() === "")) throw new ConfigError(`--${flag} needs a value.`);
  }
  const resume = values.resume ?? (values.continue || values.fork ? "latest" : undefined);
  return {
    cwd: values.cwd,
    trust: values.trust,
    model: values.attempts ? values.model?.join(",") : values.model?.at(-1),
    baseUrl: values["base-url"],
    contextWindow: wholeNumber("--context-window", values["context-window"]),
    thinking: oneOf("--thinking", values.thinking, THINKING_LEVELS),
    mode: oneOf("--mode", values.mode, MODES),
    permissions: { allow: values.allow, deny: values.deny },
    session: { resume, fork: values.fork },
    verify: values.verify,
    attempts: wholeNumber("--attempts", values.attempts),
    maxSteps: wholeNumber("--max-steps", values["max-steps"]),
    maxCost: amount("--max-cost", values["max-cost"]),
  };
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
