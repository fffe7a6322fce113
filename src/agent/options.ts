import { MODES } from "../kernel/approval.ts";
import { providerOf, THINKING_LEVELS } from "../kernel/model.ts";
import type { Settings } from "../settings/schema.ts";
import { ConfigError } from "../util/errors.ts";
import { isObject } from "../util/json.ts";
import type { AgentOptions, CommandOptions, Reconfiguration, SendOptions } from "./api.ts";

const MOST_ATTEMPTS = 16;

/** Only attempts can use more than one. */
export function modelsIn({ model, attempts }: AgentOptions): string[] {
  if (model === undefined) return [];
  return attempts === undefined ? [model] : model.split(",").flatMap((id) => id.trim() || []);
}

/** The options that are also settings. */
export function overridesFrom(options: CommandOptions): Settings {
  const { baseUrl, contextWindow, thinking, mode, permissions, maxSteps, maxCost, mcpServers } = options;
  const asTheyAre = { baseUrl, contextWindow, thinking, mode, permissions, maxSteps, maxCost, mcpServers };
  const given = {
    ...asTheyAre,
    model: modelsIn(options)[0],
    verify: options.verify && { command: options.verify, always: true },
    extensions: options.extensions && Object.fromEntries(options.extensions.map((path) => [path, ""])),
  };
  return withoutUnset(given);
}

/** The choices after a change away from `model`. What was given for one provider must not follow the user to another. */
export function reconfigured<T extends Reconfiguration>(choices: T, model: string, changes: Reconfiguration): T {
  const stays = providerOf(changes.model ?? model) === providerOf(model);
  const dropped = stays ? {} : { baseUrl: undefined, apiKey: undefined, contextWindow: undefined };
  return { ...choices, ...dropped, ...withoutUnset(changes) };
}

function withoutUnset(fields: object): object {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined && value !== null));
}

// A JavaScript caller has no compiler, and an option of the wrong kind can do harm quietly: `trust: "false"` is truthy.
// These checks are not Zod's, which would add about 10 ms to every start.

type Kind = { wanted: string; fits(value: unknown): boolean };

const ofType = (type: string): Kind => ({ wanted: `a ${type}`, fits: (value) => typeof value === type });
const oneOf = (all: readonly unknown[]): Kind => ({
  wanted: `one of ${all.join(", ")}`,
  fits: (it) => all.includes(it),
});
const STRING = ofType("string");
const ARRAY: Kind = { wanted: "an array", fits: Array.isArray };
const OBJECT: Kind = { wanted: "an object", fits: isObject };
const AMOUNT: Kind = { wanted: "a number above 0", fits: (value) => Number.isFinite(value) && Number(value) > 0 };
const ATTEMPTS: Kind = {
  wanted: `a whole number from 1 to ${MOST_ATTEMPTS}`,
  fits: (value) => Number.isInteger(value) && Number(value) >= 1 && Number(value) <= MOST_ATTEMPTS,
};

const AGENT_OPTIONS: Record<keyof AgentOptions, Kind> = {
  model: STRING,
  baseUrl: STRING,
  apiKey: STRING,
  contextWindow: AMOUNT,
  thinking: oneOf(THINKING_LEVELS),
  cwd: STRING,
  env: OBJECT,
  systemPrompt: STRING,
  instructions: STRING,
  tools: ARRAY,
  builtinTools: ARRAY,
  mcpServers: OBJECT,
  mode: oneOf(MODES),
  permissions: OBJECT,
  approve: ofType("function"),
  trust: ofType("boolean"),
  session: OBJECT,
  verify: STRING,
  attempts: ATTEMPTS,
  maxSteps: AMOUNT,
  maxCost: AMOUNT,
  onEvent: ofType("function"),
};

export function checkAgentOptions(options: AgentOptions): void {
  check(options, AGENT_OPTIONS);
  check(options.permissions ?? {}, { allow: ARRAY, ask: ARRAY, deny: ARRAY }, "permissions.");
  check(options.session ?? {}, { resume: STRING, fork: ofType("boolean") }, "session.");
  if (options.verify?.trim() === "") throw new ConfigError("verify needs a command.");
}

export function checkSendOptions(options: SendOptions): void {
  const fits = (value: unknown): boolean => isObject(value) && typeof value.addEventListener === "function";
  check(options, { attachments: ARRAY, signal: { wanted: "an AbortSignal, such as controller.signal", fits } });
}

function check(options: unknown, kinds: Readonly<Record<string, Kind>>, prefix = ""): void {
  if (!isObject(options)) throw new ConfigError("The options must be an object.");
  const names = Object.keys(kinds);
  for (const [name, { wanted, fits }] of Object.entries(kinds)) {
    const value = options[name] ?? undefined;
    if (value !== undefined && !fits(value)) throw new ConfigError(`${prefix}${name} must be ${wanted}.`);
  }
  // If `baseURL` were passed over, the key would go to the default host, and `permissions.denied` would drop a rule.
  for (const key of Object.keys(options).filter((given) => !names.includes(given))) {
    const meant = names.find((name) => name.toLowerCase() === key.replaceAll("_", "").toLowerCase());
    if (meant) throw new ConfigError(`There is no option ${prefix}${key}. Write ${prefix}${meant}.`);
    if (prefix) throw new ConfigError(`There is no option ${prefix}${key}. There are: ${names.join(", ")}.`);
  }
}
