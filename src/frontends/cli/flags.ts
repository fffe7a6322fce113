import { resolve } from "node:path";
import type { CommandOptions } from "../../agent/api.ts";
import { MODES } from "../../kernel/approval.ts";
import { THINKING_LEVELS } from "../../kernel/model.ts";
import { ConfigError } from "../../util/errors.ts";
import { amount, type Flags, FOLDER_FLAGS, oneOf, type Parsed, wholeNumber } from "../../util/flags.ts";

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
  extension: { type: "string", short: "e", multiple: true },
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

export function agentOptionsFrom(values: Parsed<typeof AGENT_FLAGS>["values"]): CommandOptions {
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
    extensions: values.extension?.map((path) => resolve(path)),
    maxSteps: wholeNumber("--max-steps", values["max-steps"]),
    maxCost: amount("--max-cost", values["max-cost"]),
  };
}
