import { existsSync } from "node:fs";
import { orNothing } from "../../host/files.ts";
import { maskAll } from "../../host/mask.ts";
import { schemaProblems } from "../../kernel/arguments.ts";
import type { Loop, Opinion } from "../../kernel/extension.ts";
import type { FeatureHost, FeatureLoop } from "../../kernel/feature.ts";
import { type Call, type JsonObject, type Result, textPart } from "../../kernel/message.ts";
import { inputFor, isReadOnly } from "../../kernel/plan.ts";
import type { Seam, Wrapper } from "../../kernel/seam.ts";
import type { Effect, Tool } from "../../kernel/tool.ts";
import { CLAUDE_TOOL_NAMES } from "../../kernel/tool-names.ts";
import type { Hook } from "./config.ts";
import type { HookRunner, Outcome } from "./runner.ts";
import { inputForHook, responseForHook, updated } from "./spellings.ts";

const TITLE_LENGTH = 120;

export interface HookState {
  readonly runner: HookRunner;
  readonly host: FeatureHost;
  /** What PreToolUse said of each call that is running, by its id. Subagents side by side may be given the same ids. */
  readonly opinions: WeakMap<Loop, Map<string, Opinion>>;
  /** Ends the current turn. */
  turn: AbortController;
}

/** It comes before `plan`, so a blocked call reads nothing, and a rewritten one is validated and judged like any other. */
export function hookCalls(state: HookState, loop: FeatureLoop): Wrapper<Call, Result> {
  const { runner, host } = state;
  const opinions = new Map<string, Opinion>();
  state.opinions.set(loop, opinions);
  const haltIf = ({ halt }: Outcome): void => {
    if (halt) state.turn.abort(new Error(`A hook ended the turn: ${halt}`));
  };

  async function hooked(given: Call, next: Seam<Call, Result>, signal: AbortSignal, whole = given): Promise<Result> {
    const tool = loop.tools().find(({ name }) => name === given.name);
    // An SDK user's tool may share a name with one of ours, but not its fields.
    const builtIn = tool?.custom ? "" : given.name;
    const aliases = CLAUDE_TOOL_NAMES[builtIn] ?? [];
    const pre = runner.matching("PreToolUse", [given.name, ...aliases, whole.name]);
    const post = runner.matching("PostToolUse", [given.name, ...aliases, whole.name]);
    const first = tool && pre.length + post.length > 0 ? await validInput(loop, tool, given) : undefined;
    if (!tool || !first) return next(given, signal); // no hook matches, or `plan` will refuse the call

    const shownOf = (input: JsonObject): JsonObject => inputForHook(host.paths, builtIn, input);
    const fieldsOf = (input: JsonObject): JsonObject => ({
      tool_name: aliases[0] ?? given.name,
      zencode_tool_name: given.name,
      tool_use_id: given.id,
      tool_input: shownOf(input),
      agent_id: loop === host.main ? undefined : loop.session.id,
    });

    const before = await runner.run(pre, fieldsOf(first), signal);
    haltIf(before);
    const objection = before.halt ?? before.block;
    if (objection) {
      const title = titleOf(given, maskAll(first, host.keys.values()));
      return withNotes(loop.deny(given, title, `A hook blocked this call: ${objection}`), before.context);
    }

    const rewritten = before.updates.reduce(
      (input, update) => (aliases.length > 0 ? updated(builtIn, input, shownOf(first), update) : update),
      first,
    );
    const isRewritten = JSON.stringify(rewritten) !== JSON.stringify(first);
    const call = isRewritten ? { ...given, input: JSON.stringify(rewritten) } : given;
    if (before.permission) {
      const { decision, reason = "A hook asks about this call." } = before.permission;
      opinions.set(call.id, { decision: decision === "ask" ? "ask" : "skip-question", reason });
    }
    const ran = await next(call, signal).finally(() => opinions.delete(call.id));
    const result = withNotes(ran, isRewritten && "A hook changed this call's input.", before.context);
    if (ran.status !== "ok" || post.length === 0) return result;

    const input = (await validInput(loop, tool, call)) ?? rewritten;
    const fields = { ...fieldsOf(input), tool_response: responseForHook(builtIn, shownOf(input), ran) };
    const { file_path } = shownOf(input);
    if (whole !== given && !existsSync(String(file_path))) return result; // a formatter would fail on a deleted file
    // Reads overlap, and to look for changes round each would cost more than the read.
    const running = isReadOnly(loop, call)
      ? runner.run(post, fields, signal)
      : runTracked(state, call.id, post, fields, signal);
    // The call is done, and an interruption now must not say otherwise.
    const after = await running.catch((error: unknown) => (signal.aborted ? undefined : Promise.reject(error)));
    if (after) haltIf(after);
    if (after?.block) loop.warn(`A PostToolUse hook says: ${after.block}`);
    return withNotes(result, after?.block && `The call ran, and then a hook objected: ${after.block}`, after?.context);
  }

  // A patch runs inside the hooks of each write and edit that it amounts to.
  return (next) => async (whole, signal) => {
    const tool = loop.tools().find(({ name }) => name === whole.name);
    const steps = orNothing(() => tool?.madeOf?.steps(inputFor(tool, whole) as never));
    if (!steps) return hooked(whole, next, signal);
    const votes: (Opinion | undefined)[] = [];
    async function from(at: number): Promise<Result> {
      const step = steps?.[at];
      if (!step) {
        const vote = votes.find((one) => one?.decision === "ask") ?? (votes.every(Boolean) ? votes[0] : undefined);
        if (vote) opinions.set(whole.id, vote);
        return next(whole, signal);
      }
      const call = { ...whole, name: step.name, input: JSON.stringify(step.input) };
      function proceed(passed: Call): Promise<Result> {
        if (passed !== call) throw new Error("Not run: a hook cannot rewrite a patch. Use edit_file and write_file.");
        votes.push(opinions.get(whole.id));
        opinions.delete(whole.id);
        return from(at + 1);
      }
      return hooked(call, proceed, signal, whole).finally(() => opinions.delete(whole.id));
    }
    return from(0);
  };
}

/** Runs hooks so that undo covers what they change. */
export function runTracked(
  { host, runner }: HookState,
  callId: string,
  hooks: readonly Hook[],
  fields: JsonObject,
  signal: AbortSignal,
): Promise<Outcome> {
  const effects = hooks.map(({ command }): Effect => ({ type: "exec", target: command, sandboxed: false }));
  return host.perform(callId, effects, () => runner.run(hooks, fields, signal), signal);
}

/** The input as the tool will get it. Undefined for a call that cannot run. */
async function validInput({ session }: FeatureLoop, tool: Tool, call: Call): Promise<JsonObject | undefined> {
  if (session.messages().findLast((message) => message.role === "assistant")?.stop !== "end") return undefined;
  let input: JsonObject;
  try {
    input = inputFor(tool, call);
  } catch {
    return undefined;
  }
  return (await schemaProblems(tool, input)) ? undefined : input;
}

function titleOf(call: Call, input: JsonObject): string {
  const subject = input.command ?? input.path ?? input.url;
  return `${call.name} ${typeof subject === "string" ? subject : ""}`.trim().slice(0, TITLE_LENGTH).toWellFormed();
}

function withNotes(result: Result, ...notes: (string | false | undefined)[]): Result {
  return { ...result, content: [...result.content, ...notes.flatMap((note) => (note ? [textPart(note)] : []))] };
}
