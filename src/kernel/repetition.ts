import { sha256 } from "../host/hash.ts";
import { remembered } from "../util/remembered.ts";
import {
  AGENT_ORIGIN,
  type Call,
  callsIn,
  isFromPerson,
  type Message,
  type Reply,
  type Result,
  textOf,
} from "./message.ts";

/** What differs between two runs that did the same: a duration, or the name of the file that holds long output. */
const NOISE = /\b\d{1,9}(?:\.\d{1,9})? ?(?:ms|s|secs?|seconds)\b|\b[0-9a-f]{8}\.txt\b/g;

export interface Step {
  reply: Reply;
  calls: readonly Call[];
  results: readonly Result[];
}

/** The step that the model is about to read the results of. Undefined if it made no call, or a person has spoken since. */
export function lastStep(messages: readonly Message[]): Step | undefined {
  const at = messages.findLastIndex((message) => message.role === "assistant" && message.origin !== AGENT_ORIGIN);
  const reply = messages[at];
  if (reply?.role !== "assistant") return undefined;
  const after = messages.slice(at + 1);
  if (after.some(isFromPerson)) return undefined;
  const calls = callsIn(reply);
  return calls.length > 0 ? { reply, calls, results: after.filter((message) => message.role === "tool") } : undefined;
}

/** One for each call, and equal for the same call with the same result. */
export function fingerprints({ calls, results }: Step): string[] {
  return calls.map((call, index) => fingerprintOf(call, results[index]));
}

const fingerprintOf = remembered(({ name, input }: Call, result: Result | undefined): string => {
  const media = result?.content.map((part) => (part.type === "media" ? part.blob : ""));
  const outcome = result ? `${result.status} ${media} ${textOf(result).replace(NOISE, "")}` : "";
  return sha256(`${name}\0${input}\0${outcome}`);
});
