import * as z from "zod/mini";
import { parseWith } from "../../settings/parse.ts";
import { key, type Settings, type Shape, seconds } from "../../settings/schema.ts";

const EVENTS = ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"] as const;
const DEFAULT_SECONDS = 60;

export type HookEvent = (typeof EVENTS)[number];

export interface Hook {
  event: HookEvent;
  command: string;
  seconds: number;
  matches(name: string): boolean;
}

// It is loose because people paste hooks from other agents, whose own extra keys do no harm.
const hookGroup = z.looseObject({
  matcher: key("The tools that it applies to, as a regular expression. By default all.", z.string()),
  hooks: z.array(
    z.looseObject({
      type: z.string(),
      command: key("A shell command.", z.string()),
      timeout: key("In seconds.", seconds),
    }),
  ),
});

const hooks = z.record(z.string(), z.array(hookGroup));

export const keys: Shape = { hooks: key("Commands to run at events, by event.", hooks) };

declare module "../../settings/schema.ts" {
  interface Settings {
    hooks?: z.infer<typeof hooks>;
  }
}

const claudeFile = z.looseObject({ hooks: z.optional(hooks), disableAllHooks: z.optional(z.boolean()) });

export function parseClaudeFile(path: string, text: string): z.infer<typeof claudeFile> {
  return parseWith(claudeFile, path, text);
}

/** The hooks that can run. Each fault is named once, and costs only the hooks that have it. */
export function hooksIn(settings: Settings): { hooks: Hook[]; faults: string[] } {
  const faults = new Set<string>();
  function skip(fault: string): [] {
    faults.add(fault);
    return [];
  }

  const found = Object.entries(settings.hooks ?? {}).flatMap(([name, groups]) => {
    const event = EVENTS.find((known) => known.toLowerCase() === name.trim().toLowerCase());
    if (!event) return skip(`Hooks for "${name}" are skipped. The events are ${EVENTS.join(", ")}.`);
    return groups.flatMap(({ matcher = "", hooks }) => {
      const matches = matcherOf(event === "Stop" || event === "UserPromptSubmit" ? "" : matcher.trim());
      if (!matches) {
        return skip(`The ${event} matcher "${matcher}" is not a regular expression, so its hooks are skipped.`);
      }
      return hooks.flatMap(({ type, command, timeout = DEFAULT_SECONDS }): Hook[] => {
        const isCommand = type.trim().toLowerCase() === "command";
        if (!isCommand) return skip(`Hooks of type "${type}" are skipped. Only "command" is supported.`);
        if (!command?.trim()) return skip(`A ${event} hook has no command, and is skipped.`);
        return [{ event, command, seconds: timeout, matches }];
      });
    });
  });
  return { hooks: found, faults: [...faults] };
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
