import type { Settings } from "../../settings/schema.ts";

const EVENTS = ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"] as const;
const DEFAULT_SECONDS = 60;

export type HookEvent = (typeof EVENTS)[number];

export interface Hook {
  event: HookEvent;
  command: string;
  seconds: number;
  matches(name: string): boolean;
}

/** The hooks that can run. Each fault is named once, and costs only the hooks that have it. */
export function hooksIn(settings: Settings["hooks"], warn: (text: string) => void): Hook[] {
  const faults = new Set<string>();
  function skip(fault: string): [] {
    faults.add(fault);
    return [];
  }

  const hooks = Object.entries(settings ?? {}).flatMap(([name, groups]) => {
    const event = EVENTS.find((known) => known.toLowerCase() === name.trim().toLowerCase());
    if (!event) return skip(`Hooks for "${name}" are skipped. The events are ${EVENTS.join(", ")}.`);
    return groups.flatMap(({ matcher = "", hooks }) => {
      const matches = matcherOf(event === "Stop" || event === "UserPromptSubmit" ? "" : matcher.trim());
      if (!matches)
        return skip(`The ${event} matcher "${matcher}" is not a regular expression, so its hooks are skipped.`);
      return hooks.flatMap(({ type, command, timeout = DEFAULT_SECONDS }): Hook[] => {
        if (type.trim().toLowerCase() !== "command")
          return skip(`Hooks of type "${type}" are skipped. Only "command" is supported.`);
        if (!command?.trim()) return skip(`A ${event} hook has no command, and is skipped.`);
        return [{ event, command, seconds: timeout, matches }];
      });
    });
  });
  for (const fault of faults) warn(fault);
  return hooks;
}

/** As in Claude Code, plain names match whole, so `Write` is not `TodoWrite`, and a pattern matches anywhere. */
function matcherOf(matcher: string): Hook["matches"] | undefined {
  if (matcher === "" || matcher === "*") return () => true;
  if (/^[\w\s|,-]+$/.test(matcher)) {
    const names = matcher.toLowerCase().split(/[\s|,]+/);
    return (name) => names.includes(name.toLowerCase());
  }
  try {
    const pattern = new RegExp(matcher, "i");
    return (name) => pattern.test(name);
  } catch {
    return undefined;
  }
}
