import { schemaProblems } from "../../kernel/arguments.ts";
import { type Call, type JsonObject, type Result, resultOf, textPart } from "../../kernel/message.ts";
import type { Opinion } from "../../kernel/permit.ts";
import { inputFor, isReadOnly } from "../../kernel/plan.ts";
import type { Wrapper } from "../../kernel/seam.ts";
import type { Effect, Tool } from "../../kernel/tool.ts";
import { CLAUDE_TOOL_NAMES } from "../../kernel/tool-names.ts";
import { maskAll } from "../../permissions/mask.ts";
import type { Runtime } from "../../wrappers/runtime.ts";
import type { Hook } from "./config.ts";
import type { HookRunner, Outcome } from "./hooks.ts";
import { inputForHook, responseForHook, updated } from "./spellings.ts";

const TITLE_LENGTH = 120;

export interface HookState {
  readonly runner: HookRunner;
  /** The main agent's. */
  readonly sessionId: string;
  /** What PreToolUse said of each call that is running, by `callKey`. */
  readonly opinions: Map<string, Opinion>;
  /** Ends the current turn. */
  turn: AbortController;
}

/** It comes before `plan`, so a blocked call reads nothing, and a rewritten one is validated and judged like any other. */
export function hookCalls(runtime: Runtime, state: HookState): Wrapper<Call, Result> {
  const { runner } = state;
  const haltIf = ({ halt }: Outcome): void => {
    if (halt) state.turn.abort(new Error(`A hook ended the turn: ${halt}`));
  };

  return (next) => async (given, signal) => {
    const tool = runtime.tools().find(({ name }) => name === given.name);
    // An SDK user's tool may share a name with one of ours, but not its fields.
    const builtIn = tool?.custom ? "" : given.name;
    const aliases = CLAUDE_TOOL_NAMES[builtIn] ?? [];
    const pre = runner.matching("PreToolUse", [given.name, ...aliases]);
    const post = runner.matching("PostToolUse", [given.name, ...aliases]);
    const first = tool && pre.length + post.length > 0 ? await validInput(runtime, tool, given) : undefined;
    if (!tool || !first) return next(given, signal); // no hook matches, or `plan` will refuse the call

    const shownOf = (input: JsonObject): JsonObject => inputForHook(runtime.paths, builtIn, input);
    const fieldsOf = (input: JsonObject): JsonObject => ({
      tool_name: aliases[0] ?? given.name,
      zencode_tool_name: given.name,
      tool_use_id: given.id,
      tool_input: shownOf(input),
      agent_id: runtime.session.id === state.sessionId ? undefined : runtime.session.id,
    });

    const before = await runner.run(pre, fieldsOf(first), signal);
    haltIf(before);
    const objection = before.halt ?? before.block;
    if (objection) return withNotes(denied(runtime, given, first, objection), before.context);

    const rewritten = before.updates.reduce(
      (input, update) => (aliases.length > 0 ? updated(builtIn, input, shownOf(first), update) : update),
      first,
    );
    const isRewritten = JSON.stringify(rewritten) !== JSON.stringify(first);
    const call = isRewritten ? { ...given, input: JSON.stringify(rewritten) } : given;
    if (before.permission) state.opinions.set(callKey(runtime, call), before.permission);
    const ran = await next(call, signal).finally(() => state.opinions.delete(callKey(runtime, call)));
    const result = withNotes(ran, isRewritten && "A hook changed this call's input.", before.context);
    if (ran.status !== "ok" || post.length === 0) return result;

    const input = (await validInput(runtime, tool, call)) ?? rewritten;
    const fields = { ...fieldsOf(input), tool_response: responseForHook(builtIn, shownOf(input), ran) };
    // Reads overlap, and to look for changes round each would cost more than the read.
    const running = isReadOnly(runtime, call)
      ? runner.run(post, fields, signal)
      : runTracked(runtime, runner, call.id, post, fields, signal);
    // The call is done, and an interruption now must not say otherwise.
    const after = await running.catch((error: unknown) => (signal.aborted ? undefined : Promise.reject(error)));
    if (after) haltIf(after);
    if (after?.block)
      runtime.emit({ type: "notice", level: "warning", text: `A PostToolUse hook says: ${after.block}` });
    return withNotes(result, after?.block && `The call ran, and then a hook objected: ${after.block}`, after?.context);
  };
}

/** Subagents that run side by side may be given the same call ids. */
export function callKey({ session }: Runtime, call: Call): string {
  return `${session.id} ${call.id}`;
}

/** Runs hooks so that undo covers what they change. */
export function runTracked(
  { journal }: Runtime,
  runner: HookRunner,
  callId: string,
  hooks: readonly Hook[],
  fields: JsonObject,
  signal: AbortSignal,
): Promise<Outcome> {
  const effects = hooks.map(({ command }): Effect => ({ type: "exec", target: command, sandboxed: false }));
  return journal.track(callId, effects, () => runner.run(hooks, fields, signal), signal);
}

/** The input as the tool will get it. Undefined for a call that cannot run. */
async function validInput({ session }: Runtime, tool: Tool, call: Call): Promise<JsonObject | undefined> {
  if (session.messages().findLast((message) => message.role === "assistant")?.stop !== "end") return undefined;
  let input: JsonObject;
  try {
    input = inputFor(tool, call);
  } catch {
    return undefined;
  }
  return (await schemaProblems(tool, input)) ? undefined : input;
}

function denied({ tally, keys }: Runtime, call: Call, input: JsonObject, why: string): Result {
  const subject = maskAll(input.command ?? input.path ?? input.url, keys.values());
  const title = `${call.name} ${typeof subject === "string" ? subject : ""}`
    .trim()
    .slice(0, TITLE_LENGTH)
    .toWellFormed();
  const reason = `A hook blocked this call: ${why}`;
  tally.denied.push({ tool: call.name, title, reason, allow: null });
  return { ...resultOf(call, "denied", `Denied. ${reason}`), title };
}

function withNotes(result: Result, ...notes: (string | false | undefined)[]): Result {
  return { ...result, content: [...result.content, ...notes.flatMap((note) => (note ? [textPart(note)] : []))] };
}
