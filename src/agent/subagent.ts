import type { Definition } from "../context/definitions.ts";
import { lineOf } from "../context/front-matter.ts";
import { messageOf } from "../core/errors.ts";
import type { AgentEvent } from "../core/event.ts";
import { textOf, userMessage } from "../core/message.ts";
import type { Model } from "../core/model.ts";
import type { Live, Output, Tool } from "../core/tool.ts";
import { CLAUDE_TOOL_NAMES } from "../core/tool-names.ts";
import { openChildSession } from "../session/session.ts";
import { fileTools } from "../tools/files.ts";
import type { TaskInput } from "../tools/task.ts";
import type { Runtime } from "../wrappers/runtime.ts";
import { composeLoop } from "./compose.ts";

const ROLE =
  "You are a subagent. Another agent gave you this job and sees only your last reply, so make that a complete, brief report.";
/** Depth is one, and the plan on the screen is the parent's. */
const PARENT_ONLY = ["task", "todo"];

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
  const session = openChildSession(runtime.place, {
    onEntry: emit,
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
    const report = runtime.tally.answerStart + textOf(reply);
    return { content: report || "The subagent gave no report.", status: reply.stop === "end" ? "ok" : "error" };
  } finally {
    runtime.tally.answerStart = "";
    session.close();
    await ownModel?.close?.();
    runtime.session.append({ ...record, ...session.spent() });
  }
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

function toolsFor(parent: Runtime, child: Runtime, definition: Definition | undefined, readOnly: boolean): Tool[] {
  // Its own file tools, since what the parent has read it has not.
  const own = new Map(fileTools(child).map((tool) => [tool.name, tool]));
  const listed = namesIn(definition?.fields.tools);
  const barred = namesIn(definition?.fields.disallowedtools) ?? [];
  const isIn = (names: readonly string[], { name }: Tool): boolean =>
    [name, ...(CLAUDE_TOOL_NAMES[name] ?? []), name.split("__", 2).join("__")].some((spelling) =>
      names.includes(spelling.toLowerCase()),
    );
  return parent
    .tools()
    .filter((tool) => !PARENT_ONLY.includes(tool.name) && (!readOnly || tool.readOnly === true))
    .filter((tool) => (!listed || isIn(listed, tool)) && !isIn(barred, tool))
    .map((tool) => (tool.custom ? tool : (own.get(tool.name) ?? tool)));
}

/** A list, or names with commas or spaces between. Undefined means all. */
function namesIn(field: unknown): string[] | undefined {
  if (field === undefined || field === null || field === "*") return undefined;
  return String(field)
    .toLowerCase()
    .split(/[\s,]+/);
}
