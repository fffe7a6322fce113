import { messageOf } from "../util/errors.ts";
import { parseArguments, schemaProblems } from "./arguments.ts";
import type { FeatureLoop } from "./feature.ts";
import { type Call, type JsonObject, type Result, resultOf, textPart } from "./message.ts";
import type { Seam, Wrapper } from "./seam.ts";
import type { Output, Planned, Tool } from "./tool.ts";

const CUT_OFF =
  "Not run: your reply was cut off before it ended, so this call may be incomplete. " +
  "Send it again, in smaller pieces if it is long.";

/** Checks a call and turns it into an action, which is what the inner wrappers judge, record and run. */
export function plan(loop: FeatureLoop, next: Seam<Planned, Output>): Seam<Call, Result> {
  return async (call, signal) => {
    const reply = loop.session.messages().findLast((message) => message.role === "assistant");
    if (reply?.stop !== "end") return resultOf(call, "error", CUT_OFF, "cut_off");

    const tool = toolFor(loop, call);
    if (!tool) {
      const names = loop.tools().flatMap(({ name, foundBy }) => (foundBy ? [] : [name]));
      return resultOf(
        call,
        "error",
        `There is no tool "${call.name}". The tools are: ${names.join(", ")}.`,
        "unknown_tool",
      );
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

export function inputFor(tool: Tool, call: Call): JsonObject {
  const input = parseArguments(call.input, tool.parameters);
  return tool.repair?.(input) ?? input;
}

/** Turns a call that only stands for another into that one, so that scheduling, rules and hooks see the real tool. */
export function resolveCall(loop: FeatureLoop): Wrapper<Call, Result> {
  function resolved(call: Call): Call {
    const tool = toolFor(loop, call);
    try {
      const real = tool?.standsFor?.(inputFor(tool, call));
      return real ? { ...call, name: real.name, input: JSON.stringify(real.input) } : call;
    } catch {
      return call; // planning explains what is wrong with it
    }
  }
  return (next) => (call, signal) => next(resolved(call), signal);
}
