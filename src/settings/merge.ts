import type { Settings, SettingsFile } from "./schema.ts";

export function fromFile({ $schema: _, verify, ...rest }: SettingsFile): Settings {
  if (verify === undefined) return rest;
  if (verify === false) return { ...rest, verify: { command: undefined, off: true } };
  return { ...rest, verify: typeof verify === "string" ? { command: verify } : verify };
}

/** The upper layer wins, except that rules, hooks and writable paths add up, so that no file can drop another's deny. */
export function merge(lower: Settings, upper: Settings): Settings {
  return {
    ...withoutStaleModelFacts(lower, upper.model),
    ...upper,
    permissions: {
      allow: both(lower.permissions?.allow, upper.permissions?.allow),
      ask: both(lower.permissions?.ask, upper.permissions?.ask),
      deny: both(lower.permissions?.deny, upper.permissions?.deny),
    },
    sandbox: { writable: both(lower.sandbox?.writable, upper.sandbox?.writable) },
    hooks: joinHooks(lower.hooks, upper.hooks),
    undo: { ...lower.undo, ...upper.undo },
    verify: { ...lower.verify, ...upper.verify },
    providers: { ...lower.providers, ...upper.providers },
    mcpServers: { ...lower.mcpServers, ...upper.mcpServers },
    languageServers: { ...lower.languageServers, ...upper.languageServers },
  };
}

export function joinHooks(lower: Settings["hooks"], upper: Settings["hooks"]): Settings["hooks"] {
  const events = Object.keys({ ...lower, ...upper });
  return Object.fromEntries(events.map((event) => [event, both(lower?.[event], upper?.[event])]));
}

function both<T>(a: readonly T[] = [], b: readonly T[] = []): T[] {
  return [...a, ...b];
}

/** An address that was written beside one provider's model must not receive another provider's key. */
function withoutStaleModelFacts(lower: Settings, model: string | undefined): Settings {
  if (model === undefined || lower.model === undefined || model === lower.model) return lower;
  const sameProvider = model.split("/")[0] === lower.model.split("/")[0];
  return { ...lower, baseUrl: sameProvider ? lower.baseUrl : undefined, contextWindow: undefined };
}
