import type { Json, JsonObject } from "../../kernel/message.ts";
import { isObject, parseJson } from "../../util/json.ts";
import type { HookEvent } from "./config.ts";
import type { Exit } from "./execute.ts";

const BLOCKING_EXIT = 2;
const TEXT_LENGTH = 10_000;
const NO_REASON = "It gave no reason.";

/** What one hook said. */
export interface Answer {
  /** Why it objects. What that stops depends on the event. */
  block?: string;
  /** Why the whole turn must end. */
  halt?: string;
  /** For the model. */
  context?: string;
  /** For the user. */
  message?: string;
  /** What went wrong with the hook itself, as the end of a sentence. */
  fault?: string;
  permission?: { decision: "allow" | "ask"; reason?: string };
  updatedInput?: JsonObject;
}

export function answerOf(event: HookEvent, exit: Exit): Answer {
  if ("failure" in exit) return { fault: exit.failure };
  const { code, stderr } = exit;
  if (code === BLOCKING_EXIT) return { block: textIn(stderr) ?? NO_REASON };
  if (code !== 0) return { fault: [`exited with ${code}`, textIn(stderr, 500)].filter(Boolean).join(": ") };

  const stdout = exit.stdout.trim();
  const json = objectIn(parseJson(stdout));
  if (json) return fromJson(event, json);
  if (event === "SessionStart" || event === "UserPromptSubmit") return { context: textIn(stdout) };
  return stdout.startsWith("{") ? { fault: "printed JSON that is not valid" } : {};
}

function fromJson(event: HookEvent, json: JsonObject): Answer {
  const specific = objectIn(json.hookSpecificOutput) ?? {};
  const decisions = [event === "PreToolUse" ? specific.permissionDecision : undefined, json.decision];
  const said = decisions.flatMap((decision) => textIn(decision)?.toLowerCase() ?? []);
  const says = (...words: string[]): boolean => said.some((word) => words.includes(word));
  const reason = textIn(specific.permissionDecisionReason) ?? textIn(json.reason);
  const unknown = said.find((word) => !["block", "deny", "ask", "allow", "approve"].includes(word));
  return {
    block: says("block", "deny") ? (reason ?? NO_REASON) : undefined,
    halt: json.continue === false ? (textIn(json.stopReason) ?? NO_REASON) : undefined,
    context: textIn(specific.additionalContext ?? json.additionalContext),
    message: textIn(json.systemMessage),
    fault: unknown && `gave the unknown decision "${unknown}"`,
    permission: says("ask", "allow", "approve") ? { decision: says("ask") ? "ask" : "allow", reason } : undefined,
    updatedInput: objectIn(specific.updatedInput),
  };
}

export function objectIn(value: Json | undefined): JsonObject | undefined {
  return isObject(value) ? value : undefined;
}

function textIn(value: Json | undefined, length = TEXT_LENGTH): string | undefined {
  const text = typeof value === "string" ? value.trim() : "";
  return text.length > length ? `${text.slice(0, length).toWellFormed()} [cut]` : text || undefined;
}
