import { MODES } from "../kernel/approval.ts";
import { THINKING_LEVELS } from "../kernel/model.ts";
import type { Settings } from "../settings/schema.ts";
import { ConfigError } from "../util/errors.ts";
import { isObject } from "../util/json.ts";
import type { AgentOptions, CommandOptions, SendOptions } from "./api.ts";

const MOST_ATTEMPTS = 16;

/** Only attempts can use more than one. */
export function modelsIn({ model, attempts }: AgentOptions): string[] {
  if (model === undefined) return [];
  return attempts === undefined
    ? [model]
    : model
        .split(",")
        .map((id) => id.trim())
        .filter(Boolean);
}

/** The options that are also settings, checked, since a JavaScript caller has no compiler to do it. */
export function overridesFrom(options: CommandOptions): Settings {
  const { attempts, baseUrl, contextWindow, thinking, mode, permissions, maxSteps, maxCost, verify } = options;
  const [model] = modelsIn(options);
  if (attempts !== undefined && !(Number.isInteger(attempts) && attempts >= 1 && attempts <= MOST_ATTEMPTS)) {
    throw new ConfigError(`attempts must be a whole number from 1 to ${MOST_ATTEMPTS}.`);
  }
  if (verify !== undefined && !verify.trim()) throw new ConfigError("verify needs a command.");
  checkOneOf("mode", mode, MODES);
  checkOneOf("thinking", thinking, THINKING_LEVELS);
  for (const [name, value] of Object.entries({ contextWindow, maxSteps, maxCost })) {
    if (value !== undefined && !(Number.isFinite(value) && value > 0))
      throw new ConfigError(`${name} must be a number above 0.`);
  }
  const check = verify && { command: verify, always: true };
  const { mcpServers } = options;
  const given = {
    model,
    baseUrl,
    contextWindow,
    thinking,
    mode,
    permissions,
    maxSteps,
    maxCost,
    mcpServers,
    verify: check,
    extensions: options.extensions && Object.fromEntries(options.extensions.map((path) => [path, ""])),
  };
  return Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined));
}

function checkOneOf(name: string, value: string | undefined, allowed: readonly string[]): void {
  if (value !== undefined && !allowed.includes(value)) {
    throw new ConfigError(`${name} must be one of ${allowed.join(", ")}, not "${value}".`);
  }
}

// A JavaScript caller has no compiler, and an option of the wrong kind can do harm quietly: `trust: "false"` is truthy.

type Kind = "string" | "number" | "boolean" | "function" | "array" | "object";

const AGENT_OPTIONS: Record<keyof AgentOptions, Kind> = {
  model: "string",
  baseUrl: "string",
  apiKey: "string",
  contextWindow: "number",
  thinking: "string",
  cwd: "string",
  env: "object",
  systemPrompt: "string",
  instructions: "string",
  tools: "array",
  builtinTools: "array",
  mcpServers: "object",
  mode: "string",
  permissions: "object",
  approve: "function",
  trust: "boolean",
  session: "object",
  verify: "string",
  attempts: "number",
  maxSteps: "number",
  maxCost: "number",
  onEvent: "function",
};

export function checkAgentOptions(options: AgentOptions): void {
  check(options, AGENT_OPTIONS);
  check(options.permissions ?? {}, { allow: "array", ask: "array", deny: "array" }, "permissions.");
  check(options.session ?? {}, { resume: "string", fork: "boolean" }, "session.");
}

export function checkSendOptions(options: SendOptions): void {
  check(options, { attachments: "array", signal: "object" });
  if (options.signal && typeof options.signal.addEventListener !== "function") {
    throw new ConfigError("signal must be an AbortSignal, such as controller.signal.");
  }
}

function check(options: unknown, kinds: Record<string, Kind>, prefix = ""): void {
  if (!isObject(options)) throw new ConfigError("The options must be an object.");
  for (const [name, kind] of Object.entries(kinds)) {
    const value = options[name] ?? undefined;
    if (value !== undefined && (Array.isArray(value) ? "array" : typeof value) !== kind) {
      throw new ConfigError(`${prefix}${name} must be ${/^[ao]/.test(kind) ? "an" : "a"} ${kind}.`);
    }
    // If `baseURL` were passed over, the key would go to the default host.
    const slip = Object.keys(options).find(
      (key) => key !== name && key.replaceAll("_", "").toLowerCase() === name.toLowerCase(),
    );
    if (slip) throw new ConfigError(`There is no option ${prefix}${slip}. Write ${prefix}${name}.`);
  }
  // Nor may `permissions.denied` drop a rule in silence.
  const stray = prefix && Object.keys(options).find((key) => !Object.hasOwn(kinds, key));
  if (stray)
    throw new ConfigError(`There is no option ${prefix}${stray}. There are: ${Object.keys(kinds).join(", ")}.`);
}
