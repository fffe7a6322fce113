import type { AgentEvent } from "../../kernel/event.ts";
import type { Loop } from "../../kernel/extension.ts";
import type { FeatureHost } from "../../kernel/feature.ts";
import { userMessage } from "../../kernel/message.ts";
import type { Model } from "../../kernel/model.ts";
import { Session } from "../../kernel/session/session.ts";
import type { Live, Output, Tool } from "../../kernel/tool.ts";
import { namesOf } from "../../kernel/tool-names.ts";
import { modelsOf } from "../../models/catalogue.ts";
import { providersOf } from "../../models/providers.ts";
import { bodyOf, listing, loadDefinitions } from "../../settings/definitions.ts";
import { entriesIn, lineOf } from "../../settings/front-matter.ts";
import { onlyOnce } from "../../settings/offers.ts";
import type { Definition } from "../../settings/prompt-files.ts";
import { messageOf } from "../../util/errors.ts";
import { remembered } from "../../util/remembered.ts";

const ROLE =
  "You are a subagent. Another agent gave you this job and sees only your last reply, so make that a complete, brief report.";

export type TaskInput = { prompt: string; agent?: string; read_only?: boolean };

const agentsOf = remembered((host: FeatureHost) => loadDefinitions("agents", host, host.main.warn));

/** For the system prompt. */
export async function listAgents(host: FeatureHost): Promise<string[]> {
  return listing(await agentsOf(host), host.main.model().contextWindow, {
    heading: "# Agents\n\nThe task tool can hand work to these.",
    label: ({ name }) => name,
  });
}

/** The same loop in a fresh context. The budget, permissions, shell and undo journal are the parent's own. */
export async function runSubagent(host: FeatureHost, task: TaskInput, { callId, signal }: Live): Promise<Output> {
  const { main: parent } = host;
  const definition = definitionFor(await agentsOf(host), task.agent);
  const role = definition ? await bodyOf(host.paths, definition) : "";
  const ownModel = await modelFor(host, definition);
  const emit = (event: AgentEvent): void => parent.emit({ ...event, agent: callId });
  const session = new Session(host.paths, "subagents", {
    onEntry: emit,
    onNotice: (text) => emit({ type: "notice", level: "warning", text }),
    secrets: host.keys.values,
  });
  const child = host.openLoop({
    session,
    emit,
    model: () => ownModel ?? parent.model(),
    offers: toolFilter(parent, definition, task.read_only ?? false),
    sections: [ROLE, role],
  });

  const record = { type: "subagent", callId, sessionId: session.id, name: definition?.name ?? "task" } as const;
  parent.session.append(record);
  if (!task.read_only) {
    parent.session.append({ type: "intent", callId });
    parent.session.sync();
  }
  try {
    session.append({ type: "turn_start", title: record.name });
    const reply = await child.answer({ ...userMessage("person", task.prompt), kind: "prompt" }, signal);
    return {
      content: session.answer() || "The subagent gave no report.",
      status: reply.stop === "end" ? "ok" : "error",
    };
  } finally {
    session.close();
    await ownModel?.close?.();
    parent.session.append({ ...record, ...session.spent() });
  }
}

function definitionFor(all: readonly Definition[], name: string | undefined): Definition | undefined {
  const wanted = name?.toLowerCase();
  // A plugin's own commands often name its agents without the prefix.
  const found =
    all.find((one) => one.name.toLowerCase() === wanted) ??
    all.find((one) => one.name.toLowerCase().endsWith(`:${wanted}`));
  if (found || !name || /^(general(-purpose)?|default|task|explore)$/i.test(name)) return found;
  const known =
    all.length > 0 ? `The agents are: ${all.map((definition) => definition.name).join(", ")}.` : "Leave agent out.";
  throw new Error(`There is no agent "${name}". ${known}`);
}

/** Undefined for the parent's model. */
async function modelFor(host: FeatureHost, definition: Definition | undefined): Promise<Model | undefined> {
  const { main, paths, trusted, openModel } = host;
  const wanted = definition ? lineOf(definition, "model") : "";
  if (/^(inherit|default|)$/i.test(wanted)) return undefined;
  const id = wanted.includes("/") ? wanted : await modelAtProvider(host, wanted.toLowerCase().replace(/\[.*/, ""));
  const warnOnce = onlyOnce(paths, main.warn);
  if (!id) warnOnce(`Agents that ask for "${wanted}" use ${main.model().id}, whose provider has no such model.`);
  if (!id || id === main.model().id) return undefined;
  try {
    if (id.startsWith("local/") && !trusted) throw new Error("An embedded model needs zencode trust.");
    return await openModel(id);
  } catch (error) {
    throw new Error(`The agent "${definition?.name}" cannot use ${id}. ${messageOf(error)}`);
  }
}

/** A bare id at the parent's provider, or for a name such as `opus`, the newest Claude of that family if the parent is a Claude. */
async function modelAtProvider({ main, paths, settings }: FeatureHost, wanted: string): Promise<string | undefined> {
  const { id } = main.model();
  if (id.includes(`claude-${wanted}-`)) return id;
  const provider = providersOf(settings).find(({ name }) => id.startsWith(`${name}/`));
  if (!provider) return undefined;
  const known = [...(await modelsOf(provider, paths)).keys()];
  const versionOf = (model: string): number =>
    Number(/^-(\d+(?:[.-]\d\d?)?)$/.exec(model.split(`claude-${wanted}`)[1] ?? "")?.[1]?.replace("-", ".") ?? 0);
  const [newest] = id.includes("claude") ? known.filter(versionOf).sort((a, b) => versionOf(b) - versionOf(a)) : [];
  const found = known.includes(wanted) ? wanted : newest;
  return found && `${provider.name}/${found}`;
}

/** Which tools a subagent gets. */
function toolFilter(parent: Loop, definition: Definition | undefined, readOnly: boolean): (tool: Tool) => boolean {
  const listed = entriesIn(definition?.fields.tools ?? "*");
  // A tool cannot be given in part, so `Bash(git *)` does not give it, and `Bash(rm *)` bars all of it.
  const barred = entriesIn(definition?.fields.disallowedtools ?? "").map((entry) => entry.replace(/\(.*/s, ""));
  const partial = listed.filter((entry) => entry.includes("("));
  if (partial.length > 0) {
    const text = `The agent "${definition?.name}" goes without ${partial.join(", ")}. List the whole tool, and limit it with permission rules.`;
    parent.warn(text);
  }
  return (tool) => (!readOnly || tool.readOnly === true) && isIn(listed, tool) && !isIn(barred, tool);
}

/** By our name, another agent's or its MCP server's. An entry may end in `*`. */
function isIn(entries: readonly string[], { name }: Tool): boolean {
  const spellings = [...namesOf(name), name.split("__", 2).join("__")];
  return entries.some((entry) => spellings.some((spelling) => covers(entry.toLowerCase(), spelling.toLowerCase())));
}

function covers(entry: string, name: string): boolean {
  return entry.endsWith("*") ? name.startsWith(entry.slice(0, -1)) : name === entry;
}
