import { MODES } from "../kernel/approval.ts";
import { THINKING_LEVELS } from "../kernel/model.ts";
import type { Settings } from "../settings/schema.ts";
import { ConfigError } from "../util/errors.ts";
import type { AgentOptions } from "./api.ts";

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
export function overridesFrom(options: AgentOptions): Settings {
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
  const given: Settings = { model, baseUrl, contextWindow, thinking, mode, permissions, maxSteps, maxCost };
  given.mcpServers = options.mcpServers;
  if (verify !== undefined) given.verify = { command: verify, always: true };
  return Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined));
}

function checkOneOf(name: string, value: string | undefined, allowed: readonly string[]): void {
  if (value !== undefined && !allowed.includes(value)) {
    throw new ConfigError(`${name} must be one of ${allowed.join(", ")}, not "${value}".`);
  }
}
