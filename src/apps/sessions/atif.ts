// A session in ATIF, Harbor's format for trajectories. A step is something that the model was sent, or wrote.

import { version } from "../../../package.json";
import { describeOutcome } from "../../frontends/describe.ts";
import type { Paths } from "../../host/paths.ts";
import type { Entry } from "../../kernel/event.ts";
import type { Call, CallStatus, Content, Display, Reply } from "../../kernel/message.ts";
import { AGENT_ORIGIN, callsIn, textOf } from "../../kernel/message.ts";
import { LogState } from "../../kernel/session/state.ts";
import { idsIn, type LogFolder, logPath } from "../../kernel/session/store.ts";
import { isObject, parseJson } from "../../util/json.ts";
import { capitalised, plural } from "../../util/words.ts";

export interface Trajectory {
  schema_version: "ATIF-v1.8";
  session_id: string;
  trajectory_id: string;
  agent: { name: string; version: string; model_name?: string; tool_definitions?: object[] };
  steps: Step[];
  final_metrics: Record<string, number | undefined>;
  subagent_trajectories: Trajectory[];
}

export interface Step {
  step_id: number;
  timestamp: string;
  source: "system" | "user" | "agent";
  message: string;
  model_name?: string;
  reasoning_content?: string;
  llm_call_count?: number;
  metrics?: Record<string, number | undefined>;
  tool_calls?: ToolCall[];
  observation?: { results: Observed[] };
  /**
   * `notes` tell what happened after the step, such as a check or an undo. The model was not sent them.
   * `typed` is the start of a prompt that had more sent with it, such as a file.
   */
  extra?: { notes?: string[]; typed?: string; system_prompt?: true; context_management?: object };
}

export type ToolCall = { tool_call_id: string; function_name: string; arguments: object; extra?: { input: string } };

export interface Observed {
  source_call_id: string;
  content: string;
  subagent_trajectory_ref?: { trajectory_id: string }[];
  extra: { status: CallStatus; display?: Display };
}

export function trajectoryOf(paths: Paths, folder: LogFolder, id: string, warn: (text: string) => void): Trajectory {
  const log = new LogState(logPath(paths.projectDir, folder, id));
  const { damage } = log.load();
  if (damage) warn(`${damage} Only what came before it is exported.`);
  const steps: Step[] = [];
  const subagents = new Map<string, Trajectory>();
  /** By call. A later step may use the same call ids. */
  const delegated = new Map<string, string>();
  let system: string | undefined;

  function addSubagent(callId: string, child: string): void {
    if (folder === "subagents" || subagents.has(child)) return;
    const found = idsIn(paths.projectDir, "subagents").includes(child) && trajectoryOf(paths, "subagents", child, warn);
    if (!found || found.steps.length === 0) return;
    subagents.set(child, { ...found, session_id: id });
    delegated.set(callId, child);
  }

  for (const entry of log.entries()) {
    const add = (step: Omit<Step, "step_id" | "timestamp">): unknown =>
      steps.push({ step_id: steps.length + 1, timestamp: entry.at, ...step });
    const last = steps.at(-1);
    const notes = notesOf(entry);
    if (last && notes.length > 0) last.extra = { ...last.extra, notes: [...(last.extra?.notes ?? []), ...notes] };
    if (entry.type === "subagent") addSubagent(entry.callId, entry.sessionId);
    if (entry.type === "context" && entry.system !== system) {
      system = entry.system;
      add({ source: "system", message: system, extra: { system_prompt: true } });
    }
    if (entry.type === "compaction" && entry.summary) {
      const extra = { context_management: { type: "compaction", boundary: "replace" } };
      add({ source: "system", message: entry.summary, extra });
    }
    if (entry.type !== "message") continue;
    const { message } = entry;
    if (message.role === "user") {
      const { source, content } = message;
      const extra = source === "person" && content.length > 1 ? { typed: asText(content.slice(0, 1)) } : undefined;
      add({ source: source === "person" ? "user" : "system", message: asText(content), extra });
    } else if (message.role === "assistant") {
      delegated.clear();
      add({ source: "agent", message: textOf(message), ...replyFields(message) });
    } else {
      const { callId, content, status, display } = message;
      const child = delegated.get(callId);
      steps
        .findLast(({ source }) => source === "agent")
        ?.observation?.results.push({
          source_call_id: callId,
          content: asText(content),
          subagent_trajectory_ref: child ? [{ trajectory_id: child }] : undefined,
          extra: { status, display },
        });
    }
  }

  const [context, { usage, costUsd }] = [log.context(), log.spent()];
  const tools = context?.tools.map((tool) => ({ type: "function", function: tool }));
  return {
    schema_version: "ATIF-v1.8",
    session_id: id,
    trajectory_id: id,
    agent: { name: "zencode", version, model_name: context?.model, tool_definitions: tools },
    steps,
    final_metrics: {
      total_prompt_tokens: usage.input,
      total_cached_tokens: usage.cached,
      total_completion_tokens: usage.output,
      total_cost_usd: costUsd ?? undefined,
      total_steps: steps.length,
    },
    subagent_trajectories: [...subagents.values()],
  };
}

function replyFields(reply: Reply): Partial<Step> {
  const calls = callsIn(reply).map(toolCallOf);
  const acts = calls.length > 0 ? { tool_calls: calls, observation: { results: [] } } : {};
  if (reply.origin === AGENT_ORIGIN) return { ...acts, llm_call_count: 0 };
  const { input, cached, output } = reply.usage;
  const reasoning = reply.parts.flatMap((part) => (part.type === "reasoning" ? part.text : []));
  return {
    model_name: reply.origin.slice(reply.origin.indexOf(":") + 1),
    reasoning_content: reasoning.join("\n\n") || undefined,
    ...acts,
    llm_call_count: 1,
    metrics: {
      prompt_tokens: input,
      cached_tokens: cached,
      completion_tokens: output,
      cost_usd: reply.costUsd ?? undefined,
    },
  };
}

/** ATIF takes only an object as arguments, and a model may have written anything. */
function toolCallOf({ id, name, input }: Call): ToolCall {
  const parsed = parseJson(input);
  const given = isObject(parsed) ? { arguments: parsed } : { arguments: {}, extra: { input } };
  return { tool_call_id: id, function_name: name, ...given };
}

function asText(content: readonly Content[]): string {
  return content.map((part) => (part.type === "text" ? part.text : `[${part.mime}, not exported]`)).join("\n\n");
}

function notesOf(entry: Entry): string[] {
  switch (entry.type) {
    case "check":
      return [`The check ${entry.passed ? "passed" : "failed"}: ${entry.command}`];
    case "partial":
      return [`An interrupted reply: ${entry.text}`];
    case "undo":
      if (entry.planned) return [];
      return [`${capitalised(entry.direction)} of turn ${entry.target}: ${plural(entry.changes.length, "path")}.`];
    case "rewind":
      return [`The conversation went back to before turn ${entry.target}.`];
    case "turn_end":
      return describeOutcome(entry.result, entry.ms);
    default:
      return [];
  }
}
