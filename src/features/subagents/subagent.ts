import { composeLoop } from "../../kernel/compose.ts";
import type { AgentEvent } from "../../kernel/event.ts";
import { type Reply, textOf, userMessage } from "../../kernel/message.ts";
import type { Model } from "../../kernel/model.ts";
import { openChildSession } from "../../kernel/session/session.ts";
import type { Live, Output } from "../../kernel/tool.ts";
import type { Definition } from "../../settings/definitions.ts";
import { lineOf } from "../../settings/front-matter.ts";
import { messageOf } from "../../util/errors.ts";
import type { Runtime } from "../../wrappers/runtime.ts";
import type { TaskInput } from "./index.ts";
import { toolsFor } from "./tools.ts";

const ROLE =
  "You are a subagent. Another agent gave you this job and sees only your last reply, so make that a complete, brief report.";

export interface Parent {
  runtime: Runtime;
  emit(event: AgentEvent): void;
  openModel(id: string): Promise<Model>;
}

/** The same loop in a fresh context. The budget, permissions, shell and undo journal are the parent's own objects. */
export async function runSubagent(parent: Parent, task: TaskInput, { callId, signal }: Live): Promise<Output> {
  const { runtime } = parent;
  const definition = await definitionFor(runtime, task.agent);
  const ownModel = await modelFor(parent, definition);
  const emit = (event: AgentEvent): void => parent.emit({ ...event, agent: callId });
  let report = "";
  const session = openChildSession(runtime.paths, {
    onEntry(entry) {
      if (entry.type === "message" && entry.message.role === "assistant") report = reportAfter(report, entry.message);
      emit(entry);
    },
    onNotice: (text) => emit({ type: "notice", level: "warning", text }),
  });
  const child: Runtime = {
    ...runtime,
    session,
    emit,
    model: () => ownModel ?? runtime.model(),
    tools: () => tools,
    async prompt() {
      const { opening, sections } = await runtime.prompt();
      return { opening, sections: [...sections, ROLE, definition?.body ?? ""].filter(Boolean) };
    },
  };
  const tools = toolsFor(runtime, child, definition, task.read_only ?? false);

  const record = { type: "subagent", callId, sessionId: session.id, name: definition?.name ?? "task" } as const;
  runtime.session.append(record);
  if (!task.read_only) {
    runtime.session.append({ type: "intent", callId });
    runtime.session.sync();
  }
  try {
    session.append({ type: "turn_start", title: record.name });
    const reply = await composeLoop(child, () => [])(userMessage("person", task.prompt), signal);
    return { content: report || "The subagent gave no report.", status: reply.stop === "end" ? "ok" : "error" };
  } finally {
    session.close();
    await ownModel?.close?.();
    runtime.session.append({ ...record, ...session.spent() });
  }
}

/** A report that was cut off at the output limit goes on in the next reply. */
function reportAfter(before: string, reply: Reply): string {
  return reply.parts.some(({ type }) => type === "call") ? "" : before + textOf(reply);
}

async function definitionFor({ knowledge }: Runtime, name: string | undefined): Promise<Definition | undefined> {
  const all = await knowledge.definitions("agents");
  const found = all.find((definition) => definition.name.toLowerCase() === name?.toLowerCase());
  if (found || !name || /^(general(-purpose)?|default|task|explore)$/i.test(name)) return found;
  const known =
    all.length > 0 ? `The agents are: ${all.map((definition) => definition.name).join(", ")}.` : "Leave agent out.";
  throw new Error(`There is no agent "${name}". ${known}`);
}

/** Undefined for the parent's model, which is also what Claude Code's `inherit`, `sonnet` and the like get. */
async function modelFor(
  { runtime, openModel }: Parent,
  definition: Definition | undefined,
): Promise<Model | undefined> {
  const id = definition ? lineOf(definition, "model") : "";
  if (!id.includes("/") || id === runtime.model().id) return undefined;
  try {
    if (id.startsWith("local/") && !runtime.trusted) throw new Error("An embedded model needs zencode trust.");
    return await openModel(id);
  } catch (error) {
    throw new Error(`The agent "${definition?.name}" cannot use ${id}. ${messageOf(error)}`);
  }
}
