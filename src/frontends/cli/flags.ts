import { resolve } from "node:path";
import { parseArgs } from "node:util";
import type { CommandOptions } from "../../agent/api.ts";
import { MODES } from "../../kernel/approval.ts";
import { THINKING_LEVELS } from "../../kernel/model.ts";
import { ConfigError } from "../../util/errors.ts";
import { amount, type Flags, FOLDER_FLAGS, type Parsed, parserOptions, wholeNumber } from "../../util/flags.ts";

export const MODEL_FLAGS = {
  model: {
    short: "m",
    value: "PROVIDER/ID",
    multiple: true,
    help: "by default from settings, else the first provider with a key",
  },
  "base-url": { value: "URL", help: "the provider's address" },
  "context-window": { value: "N", parse: wholeNumber, help: "the model's window, in tokens" },
  thinking: { value: "LEVEL", choices: THINKING_LEVELS, help: "how hard the model thinks" },
} as const satisfies Flags;

const PROMPT_FLAGS = {
  "append-system-prompt": { value: "TEXT", help: "add to the system prompt" },
} as const satisfies Flags;

const PERMISSION_FLAGS = {
  ...FOLDER_FLAGS,
  mode: { value: "MODE", choices: MODES, help: "how much it may do unasked, by default auto" },
  allow: { value: "RULE", multiple: true, help: "such as 'bash(git commit *)'; repeatable" },
  deny: { value: "RULE", multiple: true, help: "such as 'read(.env*)'; repeatable" },
  "add-dir": { value: "DIR", multiple: true, help: "another folder that tools and commands may write; repeatable" },
  extension: { short: "e", value: "FILE", multiple: true, help: "load an extension; repeatable" },
} as const satisfies Flags;

const SESSION_FLAGS = {
  continue: { short: "c", help: "go on with this folder's latest session" },
  resume: { short: "r", value: "ID", help: "go on with that session, by id or name; alone, pick one" },
  fork: { help: "go on in a copy of it" },
  worktree: { short: "w", value: "NAME", help: "work in a git worktree of that name, made if need be" },
} as const satisfies Flags;

const LIMIT_FLAGS = {
  verify: { value: "CMD", help: "a turn is done only when CMD passes" },
  attempts: {
    value: "N",
    parse: wholeNumber,
    help: "try N times at once, in copies, and apply the best that passes; -m may repeat",
  },
  "max-steps": { value: "N", parse: wholeNumber, help: "stop after N model replies in a turn" },
  "max-cost": { value: "USD", parse: amount, help: "stop once this much is spent" },
} as const satisfies Flags;

const OUTPUT_FLAGS = {
  print: { short: "p", help: "do one turn and exit; piped input is appended" },
  "keep-alive": { help: "with -p: after the result, keep its servers running until a signal" },
  plain: { help: "a conversation in plain lines" },
  "output-format": { value: "FORMAT", choices: ["text", "json", "stream-json"], help: "what -p prints" },
  trace: { help: "a line on stderr for each request, reply, call and result" },
  help: { short: "h", help: "show the usage" },
  version: { short: "v", help: "show the version" },
} as const satisfies Flags;

/** As `zencode --help` lists them. */
export const FLAG_GROUPS: Readonly<Record<string, Flags>> = {
  Model: { ...MODEL_FLAGS, ...PROMPT_FLAGS },
  Permissions: PERMISSION_FLAGS,
  Sessions: SESSION_FLAGS,
  "Checks and limits": LIMIT_FLAGS,
  Output: OUTPUT_FLAGS,
};

export const AGENT_FLAGS = { ...MODEL_FLAGS, ...PROMPT_FLAGS, ...PERMISSION_FLAGS, ...LIMIT_FLAGS };
export const MAIN_FLAGS = { ...AGENT_FLAGS, ...SESSION_FLAGS, ...OUTPUT_FLAGS };

/** The word that may name a command: the first that is neither a flag nor a flag's value. After `-p` it is a prompt. */
export function firstWordOf(args: readonly string[]): { value: string; index: number } | undefined {
  const { tokens } = parseArgs({ args: [...args], options: parserOptions(MAIN_FLAGS), strict: false, tokens: true });
  const first = tokens.find((token) => token.kind !== "option" || token.name === "print");
  return first?.kind === "positional" ? first : undefined;
}

export function agentOptionsFrom(
  values: Parsed<typeof AGENT_FLAGS & typeof SESSION_FLAGS>["values"],
  workspace?: string,
): CommandOptions {
  if (values.continue && values.resume !== undefined) throw new ConfigError("Give --continue or --resume, not both.");
  const resume = values.resume ?? (values.continue || values.fork ? "latest" : undefined);
  return {
    cwd: workspace ?? values.cwd,
    worktree: values.worktree ? { name: values.worktree, from: values.cwd } : undefined,
    trust: values.trust,
    model: values.attempts ? values.model?.join(",") : values.model?.at(-1),
    baseUrl: values["base-url"],
    contextWindow: values["context-window"],
    thinking: values.thinking,
    instructions: values["append-system-prompt"],
    mode: values.mode,
    permissions: { allow: values.allow, deny: values.deny },
    session: { resume, fork: values.fork },
    verify: values.verify,
    attempts: values.attempts,
    extensions: values.extension?.map((path) => resolve(path)),
    addedDirs: values["add-dir"]?.map((path) => (path.startsWith("~") ? path : resolve(path))),
    maxSteps: values["max-steps"],
    maxCost: values["max-cost"],
  };
}
