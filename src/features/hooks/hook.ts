// Makes hooks of what settings say.

import type * as z from "zod/mini";
import { orNothing } from "../../host/files.ts";
import type { JsonObject } from "../../kernel/message.ts";
import { parseRule, type Rule } from "../../permissions/rules.ts";
import type { Settings } from "../../settings/schema.ts";
import { messageOf } from "../../util/errors.ts";
import { listOf, objectOf, stringOf } from "../../util/json.ts";
import { handler } from "./settings.ts";

const TOOL_EVENTS = ["PreToolUse", "PostToolUse", "PostToolUseFailure"] as const;
const EVENTS = ["SessionStart", "UserPromptSubmit", ...TOOL_EVENTS, "Stop", "PreCompact", "SessionEnd"] as const;
const DEFAULT_SECONDS = 600;
/** How long the exit waits for a hook that gives no `timeout`. */
export const EXIT_SECONDS = 1.5;
/** Fields that change nothing about when a hook runs or what its answer means. */
const LABEL = /^([_$/].*|description|comment|id|name|statusMessage|once)$/;

export type HookEvent = (typeof EVENTS)[number];

export interface Hook extends Pick<z.infer<typeof handler>, "args" | "env"> {
  event: HookEvent;
  command: string;
  seconds: number;
  /** Nothing waits for it. */
  isAsync: boolean;
  /** When it fails, it objects. */
  failsClosed: boolean;
  matches(name: string): boolean;
  /** The calls that it is for, beyond its matcher. */
  condition?: Rule;
  /** Of one call: the condition fits some of its commands, and not all. */
  fitsOnlyPart?: boolean;
}

/** The hooks that can run. Each fault is named once, and costs only the hooks that have it. */
export function hooksIn(settings: Settings): { hooks: Hook[]; faults: string[]; unsupported: string[] } {
  const faults = new Set<string>();
  const unknown = new Set<string>();
  /** Those of other agents have not been through the schema, so anything may be anything. */
  function each<T>(event: HookEvent, items: unknown, read: (item: JsonObject) => T | T[]): T[] {
    return listOf(items).flatMap((item) => {
      try {
        return read(objectOf(item));
      } catch (error) {
        faults.add(`A ${event} hook is skipped: ${messageOf(error)}.`);
        return [];
      }
    });
  }

  const found = Object.entries(settings.hooks ?? {}).flatMap(([name, groups]) => {
    const event = EVENTS.find((known) => known.toLowerCase() === name.trim().toLowerCase());
    if (!event) unknown.add(`the event "${name}"`);
    if (!event) return [];
    return each(event, groups, ({ matcher, hooks, ...rest }) => {
      if (!Array.isArray(hooks)) throw new Error('it is not in a list called "hooks"');
      refuseUnknown(rest);
      const matches = matcherOf(event === "Stop" || event === "UserPromptSubmit" ? "" : String(matcher ?? "").trim());
      if (!matches) throw new Error(`its matcher "${matcher}" is not a regular expression`);
      return each(event, hooks, (given) => {
        const type = stringOf(given.type).trim().toLowerCase() || "command";
        if (type === "command") return hookFrom(given, event, matches);
        unknown.add(`the type "${type}"`);
        return [];
      });
    });
  });
  const known = `ZenCode runs those of the type "command", at ${EVENTS.join(", ")}.`;
  const unsupported = unknown.size > 0 ? [`Hooks of ${[...unknown].join(", ")} are skipped. ${known}`] : [];
  return { hooks: found, faults: [...faults], unsupported };
}

function hookFrom(given: JsonObject, event: HookEvent, matches: Hook["matches"]): Hook {
  const { data, error } = handler.safeParse(given);
  if (!data) throw new Error(`its "${error.issues[0]?.path.join(".")}" is missing or has a wrong value`);
  const {
    type: _,
    command,
    args,
    env,
    timeout,
    async,
    asyncRewake,
    onFailure,
    shell = "bash",
    if: rule,
    ...rest
  } = data;
  if (!command?.trim()) throw new Error("it has no command");
  if (shell !== "bash") throw new Error(`its shell is "${shell}", and only "bash" is supported`);
  refuseUnknown(rest);
  if (rule && !TOOL_EVENTS.some((known) => known === event)) throw new Error('"if" is only for the events of a tool');
  const condition = rule ? orNothing(() => parseRule(rule)) : undefined;
  if (rule && !condition) throw new Error(`its "if" is not a rule that ZenCode knows: ${rule}`);
  const seconds = timeout ?? (event === "SessionEnd" ? EXIT_SECONDS : DEFAULT_SECONDS);
  const isAsync = Boolean(async || asyncRewake) && event !== "SessionEnd";
  return { event, command, args, env, seconds, isAsync, failsClosed: onFailure === "block", matches, condition };
}

/** A field may limit when the hook runs, or how: to run it without that could approve or execute the wrong thing. */
function refuseUnknown(fields: object): void {
  const name = Object.keys(fields).find((field) => !LABEL.test(field));
  if (name) throw new Error(`ZenCode does not know its field "${name}"`);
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
