import { MODES } from "../core/approval.ts";
import { ConfigError } from "../core/errors.ts";
import { THINKING_LEVELS } from "../core/model.ts";
import type { Settings } from "../settings/schema.ts";
import type { AgentOptions } from "./api.ts";

/** The options that are also settings, checked, since a JavaScript caller has no compiler to do it. */
export function overridesFrom(options: AgentOptions): Settings {
  const { model, baseUrl, contextWindow, thinking, mode, permissions, maxSteps, maxCost, verify } = options;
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
