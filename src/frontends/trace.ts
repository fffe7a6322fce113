import type { AgentEvent } from "../kernel/event.ts";
import { type Message, textOf } from "../kernel/message.ts";
import { oneLine } from "../util/escape.ts";
import { formatElapsed, formatTokens } from "../util/figures.ts";
import { hideKeyShapes } from "../util/key-shapes.ts";
import { plural, sizeInWords } from "../util/words.ts";
import { describeUsage } from "./describe.ts";

const QUOTED = 80;
const WIDTH = 300;

/** What happened, and then its details, of which the false ones are left out. */
type Line = [what: string, ...details: (string | false | undefined)[]];

/** Tells a session as it runs, a line for each request, reply, call and result. */
export function tracer(write: (line: string) => void): (event: AgentEvent) => void {
  const start = Date.now();
  /** The calls that started them. Subagents run side by side, so each one's lines carry its number. */
  const subagents: string[] = [];
  const numberOf = (callId: string): string => `#${subagents.lastIndexOf(callId) + 1}`;
  return (event) => {
    if (event.type === "subagent" && !event.usage) subagents.push(event.callId);
    const [what, ...details] = lineFor(event, numberOf) || [];
    if (!what) return;
    const clock = `${((Date.now() - start) / 1000).toFixed(2)}s`.padStart(8);
    const indent = event.agent ? `    ${numberOf(event.agent)} ` : "";
    const text = oneLine(hideKeyShapes(details.filter(Boolean).join(" · ")), WIDTH);
    write(`${clock} ${indent}${what.padEnd(8)} ${text}\n`);
  };
}

function lineFor(event: AgentEvent, numberOf: (callId: string) => string): Line | false {
  switch (event.type) {
    case "turn_start":
      return !event.agent && ["turn", `${event.turn}`];
    case "context":
      return ["context", event.model, `system ${sizeOf(event.system)}`, plural(event.tools.length, "tool")];
    case "request":
      return ["request", event.model, plural(event.messages, "message")];
    case "retry":
      return ["retry", `${event.attempt} in ${formatElapsed(event.delayMs)}`, event.reason];
    case "message":
      return messageLine(event.message);
    case "call_start":
      return ["call", event.name, quoted(event.title)];
    case "approval":
      return ["approval", event.decision, quoted(event.title)];
    case "change": {
      const paths = event.changes.map(({ path }) => path);
      return paths.length > 0 && ["change", plural(paths.length, "path"), paths.join(", ")];
    }
    case "subagent":
      return ["subagent", `${numberOf(event.callId)} ${event.name}`, describeUsage(event)];
    case "compaction":
      return ["compact", event.method, `${formatTokens(event.tokensBefore)} to ${formatTokens(event.tokensAfter)}`];
    case "activity":
      // A download reports itself many times a second.
      return event.total === undefined && ["activity", event.text];
    case "attempts":
    case "search":
      return [event.type, describeUsage(event)];
    case "check":
      return ["check", event.passed ? "passed" : "failed", formatElapsed(event.ms), quoted(event.command)];
    case "undo":
      return !event.planned && [event.direction, `turn ${event.target}`, plural(event.changes.length, "path")];
    case "rewind":
      return ["rewind", `to before turn ${event.target}`];
    case "turn_end":
      return ["end", event.result.status, formatElapsed(event.ms), describeUsage(event.result)];
    default:
      return false;
  }
}

function messageLine(message: Message): Line {
  const text = textOf(message);
  if (message.role === "user") return [message.source === "person" ? "prompt" : "note", sizeOf(text), quoted(text)];
  const time = message.timing && formatElapsed(message.timing.ms);
  if (message.role === "tool") {
    const { name, status, title = "" } = message;
    // A denied call has had no line of its own.
    const denied = status === "denied" && quoted(title);
    return ["result", name, denied, status, time, sizeOf(text), status !== "ok" && quoted(text)];
  }
  const { parts, stop } = message;
  const written = parts.map((part) => (part.type === "call" ? part.input : "text" in part ? part.text : ""));
  const calls = parts.filter((part) => part.type === "call").length;
  const gist = calls > 0 ? plural(calls, "call") : quoted(text);
  return [
    "reply",
    time,
    sizeOf(written.join("")),
    describeUsage(message),
    stop !== "end" && `stopped by ${stop}`,
    gist,
  ];
}

function sizeOf(text: string): string {
  return sizeInWords(Buffer.byteLength(text));
}

/** Keys go first, since one that has been cut short no longer looks like a key. */
function quoted(text: string): string {
  return oneLine(hideKeyShapes(text), QUOTED);
}
