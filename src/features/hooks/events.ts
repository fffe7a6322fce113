// Where each event stands in the loops, and what a hook's answer does there.

import { existsSync } from "node:fs";
import { orNothing } from "../../host/files.ts";
import { maskAll } from "../../host/mask.ts";
import { schemaProblems } from "../../kernel/arguments.ts";
import type { Opinion } from "../../kernel/extension.ts";
import { type FeatureHost, type FeatureLoop, type FeatureParts, perLoop, type Services } from "../../kernel/feature.ts";
import {
  type Call,
  type JsonObject,
  type Reply,
  type Result,
  textOf,
  textPart,
  type UserMessage,
  userMessage,
} from "../../kernel/message.ts";
import { inputFor, isReadOnly } from "../../kernel/plan.ts";
import type { Ending, Prompt, Wrapper } from "../../kernel/seam.ts";
import { CLAUDE_TOOL_NAMES } from "../../kernel/tool-names.ts";
import { LimitError } from "../../util/errors.ts";
import { stringOf } from "../../util/json.ts";
import type { Hook, HookEvent } from "./hook.ts";
import { HookRunner } from "./runner.ts";
import { applyUpdate, inputForHook, responseForHook } from "./tool-fields.ts";

const STOP_BLOCKS = 8;
const TITLE_LENGTH = 120;

interface HookState {
  readonly host: FeatureHost;
  readonly runner: HookRunner;
  /** What PreToolUse said of each call that is running, by its id. Subagents side by side may be given the same ids. */
  opinions(loop: FeatureLoop): Map<string, Opinion>;
  /** Ends the current turn. */
  turn: AbortController;
  /** SessionStart has had its turn, so SessionEnd is owed. */
  hasStarted?: boolean;
}

/** A call as hooks see it. `builtIn` is empty for an SDK user's tool, which may share a name with ours but not fields. */
type Step = { name: string; builtIn: string; aliases: readonly string[]; input: JsonObject };
type Note = string | undefined;

export function openHooks(host: FeatureHost): FeatureParts {
  const runner = new HookRunner(host);
  const state: HookState = { host, runner, opinions: perLoop(() => new Map()), turn: new AbortController() };
  return {
    judgesPrompts: runner.matching("UserPromptSubmit").length > 0,
    turn: hookPrompts(state),
    answer: hookStops(state),
    call: (loop) => hookCalls(state, loop),
    review: ({ call }, loop) => state.opinions(loop).get(call.id),
    ask: (loop) => (next) => (_, signal) => {
      if (loop === host.main) for (const text of runner.news.splice(0)) loop.tell(text);
      return next(undefined, signal);
    },
    services: { aroundCompaction: hookCompaction(state) },
    close: () => runner.close(state.hasStarted ? runner.matching("SessionEnd", ["other"]) : [], { reason: "other" }),
  };
}

/** Runs PreCompact before, and afterwards the SessionStart hooks that are for that alone: what the others said is kept. */
function hookCompaction({ host, runner }: HookState): Services["aroundCompaction"] {
  return async (loop, asked, compact, signal) => {
    if (loop !== host.main) return compact();
    const trigger = asked ? "manual" : "auto";
    const fields = { trigger, custom_instructions: asked?.focus ?? "" };
    const { block } = await runner.run(runner.matching("PreCompact", [trigger]), fields, signal);
    if (block && asked) throw new Error(`A hook blocked the compaction: ${block}`);
    if (block) loop.warn(`A PreCompact hook objects, but the conversation no longer fits: ${block}`);
    if (!(await compact())) return false;
    const hooks = runner.matching("SessionStart", ["compact"]).filter((hook) => !hook.matches("startup"));
    const { context } = await runner.run(hooks, { source: "compact" }, signal);
    if (context) loop.tell(`From a SessionStart hook:\n${context}`);
    return true;
  };
}

/** Runs SessionStart before the first prompt and UserPromptSubmit before each, and lets any hook end the turn. */
function hookPrompts(state: HookState): Wrapper<Prompt, Ending> {
  const { runner } = state;
  const { session, warn, tell } = state.host.main;
  const source = session.turn() > 0 ? "resume" : "startup";
  let opening: { context?: string; told?: boolean } | undefined;

  async function admit({ text }: Prompt, signal: AbortSignal): Promise<void> {
    if (!opening) {
      state.hasStarted = true;
      const { context, block, halt } = await runner.run(runner.matching("SessionStart", [source]), { source }, signal);
      if (block) warn(`A SessionStart hook says: ${block}`);
      opening = { context };
      if (halt) throw new Error(`A hook ended the turn: ${halt}`);
    }
    const { context, block, halt } = await runner.run(runner.matching("UserPromptSubmit"), { prompt: text }, signal);
    if (halt ?? block) throw new Error(`A hook blocked the prompt: ${halt ?? block}`);
    // A rewind to the start takes it out of the history again.
    if (opening.context && (!opening.told || session.messages().length === 0)) {
      tell(`From a SessionStart hook:\n${opening.context}`, { keep: true });
      opening.told = true;
    }
    if (context) tell(`From a UserPromptSubmit hook:\n${context}`);
  }

  return (next) => async (prompt, signal) => {
    await admit(prompt, signal);
    signal.throwIfAborted();
    const turn = new AbortController();
    state.turn = turn;
    signal.addEventListener("abort", () => turn.abort(signal.reason), { once: true });
    try {
      return await next(prompt, turn.signal);
    } catch (error) {
      throw turn.signal.aborted ? turn.signal.reason : error;
    }
  };
}

/** A Stop hook that objects sends the model back to work. */
function hookStops({ host, runner }: HookState): Wrapper<UserMessage, Reply> {
  const { session, emit } = host.main;
  const hooks = runner.matching("Stop");
  return (next) => async (prompt, signal) => {
    let reply = await next(prompt, signal);
    for (let blocks = 0; hooks.length > 0 && reply.stop === "end"; blocks++) {
      const fields = { stop_hook_active: blocks > 0, last_assistant_message: session.answer() };
      const { block, halt } = await runner.runUndoable("Stop", hooks, fields, signal);
      if (halt) emit({ type: "notice", level: "info", text: `A hook ended the turn: ${halt}` });
      if (halt || !block) break;
      if (blocks === STOP_BLOCKS) {
        throw new LimitError(`A Stop hook still objects after ${STOP_BLOCKS} more tries: ${block}`);
      }
      emit({ type: "notice", level: "info", text: `A Stop hook sent the model back: ${block}` });
      reply = await next(userMessage("agent", `A Stop hook says that you are not done:\n${block}`), signal);
    }
    return reply;
  };
}

/** It comes before `plan`, so a blocked call reads nothing, and a rewritten one is validated and judged like any other. */
function hookCalls(state: HookState, loop: FeatureLoop): Wrapper<Call, Result> {
  const { runner, host } = state;
  const opinions = state.opinions(loop);
  const endTurn = (reason: string): void => state.turn.abort(new Error(`A hook ended the turn: ${reason}`));
  async function hooksFor(event: HookEvent, call: Call, step: Step): Promise<Hook[]> {
    const hooks = runner.matching(event, [call.name, step.name, ...step.aliases]);
    if (!hooks.some(({ condition }) => condition)) return hooks;
    const { fitOf } = await import("./condition.ts");
    return hooks.flatMap((hook) => {
      const fit = hook.condition ? fitOf(hook.condition, step.name, step.input, host.paths) : "whole";
      return fit ? { ...hook, fitsOnlyPart: fit === "part" } : [];
    });
  }
  const fieldsOf = (call: Call, { name, builtIn, aliases, input }: Step): JsonObject & { tool_input: JsonObject } => ({
    tool_name: aliases[0] ?? name,
    zencode_tool_name: name,
    tool_use_id: call.id,
    tool_input: inputForHook(host.paths, builtIn, input),
    agent_id: loop === host.main ? undefined : loop.session.id,
  });

  /** Resolves to the notes for the model. */
  async function afterStep(call: Call, step: Step, result: Result, signal: AbortSignal): Promise<Note[]> {
    const event = result.status === "ok" ? "PostToolUse" : "PostToolUseFailure";
    const hooks = await hooksFor(event, call, step);
    const given = fieldsOf(call, step);
    // A formatter would fail on a file that a patch has deleted.
    const isGone = result.status === "ok" && step.name !== call.name && !existsSync(String(given.tool_input.file_path));
    if (hooks.length === 0 || isGone) return [];
    const failure = result.status === "ok" ? {} : { error: textOf(result), is_interrupt: false };
    const fields = { ...given, ...failure, tool_response: responseForHook(step.builtIn, given.tool_input, result) };
    try {
      // Reads overlap, and to look for changes round each would cost more than the read. A hook for
      // commands, such as a formatter, expects a change, and may well make one.
      const isRead = call.name !== "bash" && isReadOnly(loop, call);
      const { halt, block, context } = isRead
        ? await runner.run(hooks, fields, signal)
        : await runner.runUndoable(call.id, hooks, fields, signal);
      if (halt) endTurn(halt);
      if (block) loop.warn(`A ${event} hook says: ${block}`);
      return [block && `The call ran, and then a hook objected: ${block}`, context];
    } catch (error) {
      if (signal.aborted) return []; // the call is done, and an interruption now must not say otherwise
      throw error;
    }
  }

  return (next) => async (given, signal) => {
    let call = given;
    const notes: Note[] = [];
    const votes: (Opinion | undefined)[] = [];
    const steps = await stepsOf(loop, given);
    for (const step of steps) {
      const fields = fieldsOf(given, step);
      const before = await runner.run(await hooksFor("PreToolUse", given, step), fields, signal);
      if (before.halt) endTurn(before.halt);
      const objection = before.halt ?? before.block;
      if (objection) {
        const title = titleOf(step.name, maskAll(step.input, host.keys.values()));
        return withNotes(loop.deny(given, title, `A hook blocked this call: ${objection}`), [...notes, before.context]);
      }
      const rewritten = before.updates.reduce(
        (input, update) =>
          step.aliases.length > 0 ? applyUpdate(step.builtIn, input, fields.tool_input, update) : update,
        step.input,
      );
      if (JSON.stringify(rewritten) !== JSON.stringify(step.input)) {
        if (step.name !== given.name)
          throw new Error("Not run: a hook cannot rewrite a patch. Use edit_file and write_file.");
        call = { ...given, input: JSON.stringify(rewritten) };
        notes.push("A hook changed this call's input.");
      }
      notes.push(before.context);
      votes.push(before.opinion);
    }
    // One step is enough for a question, but to skip one, every step must be allowed.
    const opinion = votes.find((vote) => vote?.decision === "ask") ?? (votes.every(Boolean) ? votes[0] : undefined);
    if (opinion) opinions.set(call.id, opinion);
    const result = await next(call, signal).finally(() => opinions.delete(call.id));
    if (result.status !== "ok" && result.status !== "error") return withNotes(result, notes);
    for (const step of call === given ? steps : await stepsOf(loop, call)) {
      notes.push(...(await afterStep(call, step, result, signal)));
    }
    return withNotes(result, notes);
  };
}

/** The call with its input as the tool will get it, or a patch's writes and edits. None if `plan` will refuse it. */
async function stepsOf(loop: FeatureLoop, call: Call): Promise<Step[]> {
  const tool = loop.tools().find(({ name }) => name === call.name);
  const isCutOff = loop.messages().findLast((message) => message.role === "assistant")?.stop !== "end";
  const input = tool && !isCutOff && orNothing(() => inputFor(tool, call));
  if (!input || (await schemaProblems(tool, input))) return [];
  const steps = (await tool.madeOf?.steps(input as never).catch(() => undefined)) ?? [{ name: tool.name, input }];
  return steps.map((step) => {
    const builtIn = tool.custom ? "" : step.name;
    return { ...step, builtIn, aliases: CLAUDE_TOOL_NAMES[builtIn] ?? [] };
  });
}

function titleOf(tool: string, input: JsonObject): string {
  const subject = stringOf(input.command ?? input.path ?? input.url);
  return `${tool} ${subject}`.trim().slice(0, TITLE_LENGTH).toWellFormed();
}

function withNotes(result: Result, notes: readonly Note[]): Result {
  return { ...result, content: [...result.content, ...notes.flatMap((note) => (note ? textPart(note) : []))] };
}
