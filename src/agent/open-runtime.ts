import { openDiagnostics } from "../features/diagnostics/index.ts";
import { openHooks } from "../features/hooks/index.ts";
import { type Mcp, openMcp } from "../features/mcp/index.ts";
import { openKnowledge } from "../features/skills/index.ts";
import { openJournal } from "../features/undo/journal.ts";
import { locate, type Paths } from "../host/paths.ts";
import { openShell, type Shell } from "../host/shell.ts";
import type { Mode } from "../kernel/approval.ts";
import type { AgentEvent } from "../kernel/event.ts";
import { openSession } from "../kernel/session/session.ts";
import { builtinPrompt } from "../kernel/system-prompt.ts";
import { loadKeys } from "../models/keys.ts";
import { maskAll } from "../permissions/mask.ts";
import { openPolicy, type Policy } from "../permissions/policy.ts";
import { loadSettings } from "../settings/load.ts";
import type { Settings } from "../settings/schema.ts";
import { emptyTally, type Runtime } from "../wrappers/runtime.ts";
import type { AgentOptions, Reconfiguration } from "./api.ts";
import { openModels } from "./models.ts";
import { overridesFrom } from "./options.ts";
import { toolbox } from "./toolbox.ts";

export interface OpenRuntime {
  runtime: Runtime;
  mcp: Mcp;
  configure(changes: Reconfiguration): Promise<void>;
  close(): Promise<void>;
}

/** For an agent that ZenCode itself starts. Each function gets a part as it would be, and returns the one to use. */
export interface Harness {
  settings?(settings: Settings): Settings;
  /** Settings, trust and keys are still those of the folder that the options name. */
  paths?(paths: Paths): Paths;
  shell?(shell: Shell): Shell;
  policy?(policy: Policy): Policy;
  /** A person is at the prompt, so a turn waits less long for an MCP server. */
  interactive?: boolean;
}

/** Gathers what an agent needs. It starts no process but MCP servers, and makes no model request. */
export async function openRuntime(
  options: AgentOptions,
  harness: Harness,
  emit: (event: AgentEvent) => void,
): Promise<OpenRuntime> {
  const warn = (text: string): void => emit({ type: "notice", level: "warning", text });
  const named = locate(options.cwd, options.env);
  const paths = harness.paths?.(named) ?? named;
  const { trusted, warnings, ...loaded } = await loadSettings(named, overridesFrom(options), options.trust ?? false);
  const settings = harness.settings?.(loaded.settings) ?? loaded.settings;
  warnings.forEach(warn);
  const keys = await loadKeys({ paths: named, settings, apiKey: options.apiKey, warn });
  const models = await openModels({ paths, settings, keys, emit }, options.apiKey);
  const model = models.current;
  let mode: Mode = settings.mode ?? "auto";

  const session = await openSession(paths, options.session ?? {}, { onEntry: emit, onNotice: warn });
  const lastModel = session.context()?.model;
  if (!options.model && lastModel && lastModel !== model().id) {
    warn(`This session was on ${lastModel}, and goes on with ${model().id}. To stay, give --model ${lastModel}.`);
  }
  try {
    const base = { paths, settings, trusted, keys, session, emit, model, mode: () => mode };
    const plainShell = openShell({
      paths,
      secretVariables: keys.variables,
      secretValues: () => keys.values(),
      writable: settings.sandbox?.writable ?? [],
      sessionDir: session.sharedDir,
      warn,
    });
    const shell = harness.shell?.(plainShell) ?? plainShell;
    const knowledge = openKnowledge({ paths, warn, mayRead: (path) => !runtime.policy.guards(path) });
    const withShell = { ...base, shell, knowledge };
    const policy = await openPolicy({ ...withShell, typed: options.permissions, warn });
    const runtime: Runtime = {
      ...withShell,
      policy: harness.policy?.(policy) ?? policy,
      journal: openJournal(withShell),
      hooks: await openHooks(withShell),
      diagnostics: openDiagnostics(withShell),
      tally: emptyTally(),
      stragglers: new Set(),
      approve: options.approve,
      tools: () => mcp.beside(tools()),
      async prompt() {
        const found = options.systemPrompt === undefined ? [...(await knowledge.sections()), ...mcp.sections()] : [];
        const sections = maskAll([...found, options.instructions ?? ""].filter(Boolean), keys.values());
        return { opening: options.systemPrompt ?? builtinPrompt(paths.workspace, model().contextWindow), sections };
      },
      commands: async () => [...(await knowledge.commands()), ...(await mcp.commands())],
    };
    const tools = toolbox({ runtime, emit, openModel: models.open }, options);
    const mcp = openMcp({ ...withShell, warn, interactive: harness.interactive });

    return {
      runtime,
      mcp,
      async configure(changes) {
        const { mode: newMode, ...modelChanges } = overridesFrom(changes);
        if (Object.keys(modelChanges).length > 0 || changes.apiKey !== undefined) {
          await models.switchTo({ ...modelChanges, apiKey: changes.apiKey });
        }
        mode = newMode ?? mode;
      },
      async close() {
        await mcp.close();
        await Promise.allSettled([shell.close(), runtime.journal.close(), model().close?.()]);
        session.close();
      },
    };
  } catch (error) {
    session.close();
    throw error;
  }
}
