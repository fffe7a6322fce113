import { messageOf } from "../util/errors.ts";
import { outline } from "../util/json.ts";
import { type Arguments, readArguments, schemaProblems } from "./arguments.ts";
import { specsOf } from "./ask.ts";
import type { FeatureLoop } from "./feature.ts";
import { type Call, type JsonObject, type Result, resultOf, textPart } from "./message.ts";
import type { Seam, Wrapper } from "./seam.ts";
import type { Output, Planned, Tool } from "./tool.ts";
import { toolNamed } from "./tool-names.ts";

const CUT_OFF =
  "Not run: your reply was cut off before it ended, so this call may be incomplete. " +
  "Send it again, in smaller pieces if it is long.";

/** By the call, so that its arguments are parsed once, unless a wrapper puts another in its place. */
const readings = new WeakMap<Call, Arguments | Error>();

/** Checks a call and turns it into an action, which is what the inner wrappers judge, record and run. */
export function plan(loop: FeatureLoop, next: Seam<Planned, Output>): Seam<Call, Result> {
  return async (call, signal) => {
    const reply = loop.session.messages().findLast((message) => message.role === "assistant");
    if (reply?.stop !== "end") return resultOf(call, "error", CUT_OFF, "cut_off");

    const tool = toolFor(loop, call);
    if (!tool) {
      const names = specsOf(loop.tools()).map(({ name }) => name);
      const text = `There is no tool "${call.name}". The tools are: ${names.join(", ")}.`;
      return resultOf(call, "error", text, "unknown_tool");
    }

    let input: JsonObject;
    try {
      input = inputFor(tool, call);
    } catch (error) {
      return resultOf(call, "error", messageOf(error), "bad_arguments");
    }
    const problems = await schemaProblems(tool, input);
    if (problems) return resultOf(call, "error", problems, "bad_arguments");

    // The schema check above is what makes this the input that the tool declared.
    const action = await tool.plan(input as never, signal);
    const output = await next({ call, action }, signal).catch((error: unknown): Output => {
      return signal.aborted
        ? { status: "aborted", content: "Interrupted." }
        : { status: "error", content: messageOf(error) };
    });
    return resultFrom({ call, action }, output);
  };
}

export function resultFrom({ call, action }: Planned, { status = "ok", content, display }: Output): Result {
  return {
    ...resultOf(call, status, "", status === "error" ? "failed" : undefined),
    content: typeof content === "string" ? [textPart(content || "(no output)")] : content,
    title: action.title,
    display,
  };
}

export function isReadOnly(loop: FeatureLoop, call: Call): boolean {
  const tool = toolFor(loop, call);
  if (typeof tool?.readOnly !== "function") return tool?.readOnly ?? false;
  try {
    return tool.readOnly(inputFor(tool, call));
  } catch {
    return false;
  }
}

function toolFor(loop: FeatureLoop, call: Call): Tool | undefined {
  return loop.tools().find(({ name }) => name === call.name);
}

/** The call's arguments, repaired but not yet checked. Throws what the model should be told. */
export function inputFor(tool: Tool, call: Call): JsonObject {
  const reading = readings.get(call) ?? readArguments(tool, call.input);
  readings.set(call, reading);
  if (reading instanceof Error) throw reading;
  return reading.input;
}

/** Gives a call the real tool's name and arguments, so that scheduling, rules and hooks see no other. */
export function resolveCall(loop: FeatureLoop): Wrapper<Call, Result> {
  return (next) => async (given, signal) => {
    const tools = loop.tools();
    const named = toolNamed(tools, given.name);
    if (!named) return next(given, signal);
    const { tool, reading } = resolved(tools, named, given);
    const isRead = !(reading instanceof Error);
    const call = { ...given, name: tool.name, input: isRead ? JSON.stringify(reading.input) : given.input };
    readings.set(call, reading);
    const result = await next(call, signal);
    if (!isRead || reading.unused.length === 0 || result.status !== "ok") return result;
    const note = `[Not used: ${reading.unused.join(", ").slice(0, 200)}. ${tool.name} takes ${outline(tool.parameters)}.]`;
    return { ...result, content: [...result.content, textPart(note)] };
  };
}

function resolved(tools: readonly Tool[], tool: Tool, call: Call): { tool: Tool; reading: Arguments | Error } {
  try {
    const reading = readArguments(tool, call.input, call.name);
    const meant = tool.standsFor?.(reading.input);
    for (const other of tool.custom && !meant ? [] : tools) {
      const input =
        other.name === meant?.name ? meant.input : other.takesOver?.({ name: tool.name, input: reading.input });
      if (input) return resolved([], other, { ...call, name: other.name, input: JSON.stringify(input) });
    }
    return { tool, reading };
  } catch (error) {
    return { tool, reading: new Error(messageOf(error)) }; // planning tells the model
  }
}
