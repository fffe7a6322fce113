import type { AgentEvent } from "../kernel/event.ts";
import { type Reply, type Result, textOf, type Usage, type UserMessage } from "../kernel/message.ts";
import { oneLine } from "../util/escape.ts";
import { formatCost, formatElapsed, formatShare, formatSize, formatTokens } from "../util/figures.ts";
import { hideKeyShapes } from "../util/key-shapes.ts";
import { plural } from "../util/words.ts";

const QUOTED = 80;
const WIDTH = 300;

/** What happened, and then its details, of which the false ones are left out. */
type Line = [what: string, ...details: (string | false | undefined)[]];

/** Tells a session as it runs, a line for each request, reply, call and result. */
export function tracer(write: (line: string) => void): (event: AgentEvent) => void {
  const start = Date.now();
  const subagents = new Map<string, string>();
  /** When each call's last question was answered. */
  const answered = new Map<string, number>();
  let started = 0;

  function waitOf(event: AgentEvent): number | undefined {
    if (event.type === "approval") answered.set(`${event.agent} ${event.callId}`, Date.parse(event.at));
    if (event.type !== "message" || event.message.role !== "tool") return undefined;
    const key = `${event.agent} ${event.message.callId}`;
    const at = answered.get(key);
    answered.delete(key);
    return at && event.message.timing && at - event.message.timing.start;
  }

  return (event) => {
    // Subagents run side by side, so each one's lines carry its number.
    if (event.type === "subagent" && !event.usage) subagents.set(event.callId, `#${++started}`);
    const line = lineFor(event, subagents, waitOf(event));
    if (!line) return;
    const [what, ...details] = line;
    const clock = `${((Date.now() - start) / 1000).toFixed(2)}s`.padStart(8);
    const indent = event.agent ? `    ${subagents.get(event.agent) ?? "#"} ` : "";
    write(
      `${clock} ${indent}${what.padEnd(8)} ${oneLine(hideKeyShapes(details.filter(Boolean).join(" · ")), WIDTH)}\n`,
    );
  };
}

function lineFor(
  event: AgentEvent,
  subagents: ReadonlyMap<string, string>,
  waited: number | undefined,
): Line | undefined {
  switch (event.type) {
    case "turn_start":
      return event.agent ? undefined : ["turn", `${event.turn}`];
    case "context":
      return ["context", event.model, `system ${sizeOf(event.system)}`, plural(event.tools.length, "tool")];
    case "request":
      return ["request", event.model, plural(event.messages, "message")];
    case "retry":
      return ["retry", `${event.attempt} in ${formatElapsed(event.delayMs)}`, event.reason];
    case "message":
      return event.message.role === "tool" ? resultLine(event.message, waited) : messageLine(event.message);
    case "call_start":
      return ["call", event.name, quoted(event.title)];
    case "approval":
      return ["approval", event.decision, quoted(event.title)];
    case "change":
      return event.changes.length === 0
        ? undefined
        : ["change", plural(event.changes.length, "path"), event.changes.map(({ path }) => path).join(", ")];
    case "subagent":
      return [
        "subagent",
        `${subagents.get(event.callId)} ${event.name}`,
        ...(event.usage ? spending(event.usage, event.costUsd) : []),
      ];
    case "compaction":
      return [
        "compact",
        event.method,
        `${formatTokens(event.tokensBefore)} to ${formatTokens(event.tokensAfter)} tokens`,
      ];
    case "activity":
      // A download reports itself many times a second.
      return event.total === undefined ? ["activity", event.text] : undefined;
    case "attempts":
      return ["attempts", ...spending(event.usage, event.costUsd)];
    case "check":
      return ["check", event.passed ? "passed" : "failed", formatElapsed(event.ms), quoted(event.command)];
    case "undo":
      return event.planned
        ? undefined
        : [event.direction, `turn ${event.target}`, plural(event.changes.length, "path")];
    case "rewind":
      return ["rewind", `to before turn ${event.target}`];
    case "turn_end":
      return [
        "end",
        event.result.status,
        formatElapsed(event.ms),
        ...spending(event.result.usage, event.result.costUsd),
      ];
    default:
      return undefined;
  }
}

function messageLine(message: UserMessage | Reply): Line {
  if (message.role === "assistant") return replyLine(message);

  return [message.source === "person" ? "prompt" : "note", sizeOf(textOf(message)), quoted(textOf(message))];
}

function replyLine(reply: Reply): Line {
  const { parts, stop, timing } = reply;
  const calls = parts.filter((part) => part.type === "call");
  const size = sizeOf(
    parts.map((part) => (part.type === "call" ? part.input : "text" in part ? part.text : "")).join(""),
  );
  return [
    "reply",
    timing && formatElapsed(timing.ms),
    size,
    ...spending(reply.usage, reply.costUsd),
    stop !== "end" && `stopped by ${stop}`,
    calls.length > 0 ? plural(calls.length, "call") : quoted(textOf(reply)),
  ];
}

function resultLine(result: Result, waited: number | undefined): Line {
  const { name, status, timing } = result;
  const text = textOf(result);
  return [
    "result",
    name,
    // A denied call has had no line of its own.
    status === "denied" && result.title && quoted(result.title),
    status,
    timing && formatElapsed(Math.max(0, timing.ms - (waited ?? 0))),
    waited !== undefined && `waited ${formatElapsed(waited)}`,
    sizeOf(text),
    status !== "ok" && quoted(text),
  ];
}

function spending({ input, cached, output }: Usage, costUsd: number | null | undefined): string[] {
  const tokens = `${formatTokens(input)} in (${formatShare(cached, input)} cached), ${formatTokens(output)} out`;
  return typeof costUsd === "number" ? [tokens, formatCost(costUsd)] : [tokens];
}

function sizeOf(text: string): string {
  return formatSize(Buffer.byteLength(text));
}

/** Keys go first, since one that has been cut short no longer looks like a key. */
function quoted(text: string): string {
  return oneLine(hideKeyShapes(text), QUOTED);
}
