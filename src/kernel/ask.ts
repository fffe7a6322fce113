import type { Runtime } from "../wrappers/runtime.ts";
import { type Message, type Reply, textOf, userMessage } from "./message.ts";
import type { Wrapper } from "./seam.ts";
import type { Tool, ToolSpec } from "./tool.ts";

const CHANGED = "This has changed since the session began, and replaces its earlier version:\n\n";

/**
 * Logs the model, system prompt and tools whenever they change. The system prompt is written once and then
 * replayed, on resume too, because one changed byte in it would lose the provider's whole cache. Instructions
 * that have changed since then are appended instead.
 */
export function fixContext(runtime: Runtime): Wrapper<readonly Message[], Reply> {
  const { session } = runtime;
  let checked: { messages: readonly Message[]; tools: readonly Tool[] } | undefined;

  async function logContext(): Promise<void> {
    const logged = session.context();
    const { id, contextWindow } = runtime.model();
    const { opening, sections } = await runtime.prompt();
    const system = logged?.system ?? [opening, ...sections].join("\n\n").toWellFormed();
    const tools = specsOf(runtime.tools());
    if (modelChanged() || JSON.stringify(logged?.tools) !== JSON.stringify(tools)) {
      session.append({ type: "context", model: id, contextWindow, system, tools });
    }
    const told = session
      .messages()
      .flatMap((message) => (message.role === "user" && message.keep ? [textOf(message)] : []));
    for (const section of unknownOf(sections, system, told)) {
      session.append({ type: "message", message: { ...userMessage("agent", CHANGED + section), keep: true } });
    }
  }

  function modelChanged(): boolean {
    const [logged, model] = [session.context(), runtime.model()];
    return logged?.model !== model.id || logged.contextWindow !== model.contextWindow;
  }

  return (next) => async (messages, signal) => {
    await runtime.model().prepare?.(signal);
    // The history is a new array only after a rewind or a compaction, so most steps skip this.
    if (checked?.messages !== messages || checked.tools !== runtime.tools() || modelChanged()) await logContext();
    checked = { messages, tools: runtime.tools() };
    return next(session.messages(), signal);
  };
}

/** The sections whose latest version, by their first line, the model has not been given. */
function unknownOf(sections: readonly string[], system: string, told: readonly string[]): string[] {
  const headings = sections.map((text) => text.split("\n", 1)[0]);
  return sections.filter((text, index) => {
    const latest = told.findLast((earlier) => `${earlier}\n`.startsWith(`${CHANGED}${headings[index]}\n`));
    if (latest !== undefined) return latest !== CHANGED + text;
    // Being inside the system prompt is not enough: its last lines may have been deleted.
    const isFollowed = headings.slice(index + 1).some((heading) => system.includes(`${text}\n\n${heading}`));
    return !isFollowed && !system.endsWith(text);
  });
}

function specsOf(tools: readonly Tool[]): ToolSpec[] {
  const names = new Set<string | undefined>(tools.map(({ name }) => name));
  const specs = tools
    .filter(({ foundBy }) => !names.has(foundBy))
    .map(({ name, description, parameters }) => ({ name, description, parameters }));
  return specs.sort((a, b) => (a.name < b.name ? -1 : 1));
}
