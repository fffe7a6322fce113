import { orNothing } from "../host/files.ts";
import { maskRecord } from "../host/mask.ts";
import type { Paths } from "../host/paths.ts";
import { openShell, type Shell } from "../host/shell.ts";
import type { Mode } from "../kernel/approval.ts";
import { Budget } from "../kernel/budget.ts";
import { Kernel } from "../kernel/compose.ts";
import { fromCustomTool } from "../kernel/custom-tool.ts";
import type { AgentEvent, Progress } from "../kernel/event.ts";
import {
  type AskUser,
  type Environment,
  type FeatureParts,
  type LoopSpec,
  serviceOf,
  turnedOff,
} from "../kernel/feature.ts";
import { userMessage } from "../kernel/message.ts";
import type { Model } from "../kernel/model.ts";
import { updateDetails } from "../kernel/session/details.ts";
import { openSession } from "../kernel/session/session.ts";
import { type ModelChoice, resolveModel } from "../models/resolve.ts";
import { openPolicy, type Policy } from "../permissions/policy.ts";
import type { Settings } from "../settings/schema.ts";
import { ConfigError } from "../util/errors.ts";
import type { AgentOptions, CommandOptions, Reconfiguration } from "./api.ts";
import { checkAgentOptions, overridesFrom, reconfigured } from "./options.ts";
import { enabledOf, loadFeatures, openProject, projectsKeys } from "./project.ts";

interface OpenedKernel {
  kernel: Kernel;
  configure(changes: Reconfiguration): Promise<void>;
  handOver(): Inheritance | undefined;
  close(): Promise<void>;
}

/** What running jobs need in order to outlive their session. */
export type Inheritance = { shell: Shell; paths: Paths };

/** For an agent that ZenCode itself starts. Each function gets a part as it would be, and returns the one to use. */
export interface Harness {
  settings?(settings: Settings): Settings;
  /** Settings, trust and keys are still those of the folder that the options name. */
  paths?(paths: Paths): Paths;
  shell?(shell: Shell): Shell;
  policy?(policy: Policy): Policy;
  /** The budget of the agent whose workspace this one works in a copy of. */
  copyOf?: Budget;
  interactive?: boolean;
  /** A prompt will be sent as soon as the agent is open. */
  hasPrompt?: boolean;
  inherited?: Inheritance;
  askUser?: AskUser;
}

/** Gathers what an agent needs, and opens its features. It makes no model request. */
export async function openWithFeatures(
  options: AgentOptions,
  harness: Harness,
  onEvent: (event: AgentEvent) => void,
  steering?: LoopSpec["steering"],
): Promise<OpenedKernel> {
  const project = await openProject(options);
  const { keys } = project;
  const { inherited } = harness;
  const paths = inherited?.paths ?? harness.paths?.(project.paths) ?? project.paths;
  const settings = harness.settings?.(project.settings) ?? project.settings;
  const features = enabledOf(await loadFeatures(), settings);
  if (harness.hasPrompt && !options.session?.resume)
    for (const feature of features) feature.prefetch?.({ paths, settings });
  const emit = (event: AgentEvent): void => onEvent(maskRecord(event, keys.values()));
  const warn = (text: string): void => emit({ type: "notice", level: "warning", text });
  project.warnings.forEach(warn);
  const modelContext = { paths, settings, keys, emit };
  const { baseUrl, contextWindow, thinking } = settings;
  let choice: Choice = { model: settings.model, baseUrl, contextWindow, thinking, apiKey: options.apiKey };
  /** The part of it that the user gave, and not settings. */
  let given: Reconfiguration = options;
  let currentModel = await openModel(modelContext, choice);
  const model = (): Model => currentModel;
  let currentMode: Mode = settings.mode ?? "auto";
  const mode = (): Mode => currentMode;

  const resume = options.session?.resume;
  const movedFrom = resume && (await import("./moved.ts")).adoptMoved(paths, resume);
  const session = await openSession(paths, options.session ?? {}, {
    onEntry(entry) {
      if (entry.type === "turn_start") noteModel();
      onEvent(entry);
    },
    onNotice: warn,
    secrets: keys.values,
  });
  if (movedFrom) {
    const text = `The workspace has moved from ${movedFrom} to ${paths.workspace}.`;
    emit({ type: "notice", level: "info", text: `${text} Its sessions and undo data have followed it.` });
    session.closeOpenCalls();
    session.append({ type: "message", message: { ...userMessage("agent", text), keep: true } });
  }
  for (const source of options.apiKey || harness.copyOf ? [] : projectsKeys(project, model().id)) {
    emit({ type: "notice", level: "info", text: `The key in use is ${source}.` });
  }
  const lastModel = session.context()?.model;
  if (!options.model && lastModel && lastModel !== model().id) {
    warn(`This session was on ${lastModel}, and goes on with ${model().id}. To stay, give --model ${lastModel}.`);
  }
  const secrets = { secretVariables: keys.variables, secretValues: keys.own, maskedValues: keys.values };
  const writable = settings.sandbox?.writable ?? [];
  inherited?.shell.passTo({ ...secrets, warn });
  const plainShell =
    inherited?.shell ?? openShell({ paths, ...secrets, writable, sessionDir: session.sharedDir, warn });
  const shell = harness.shell?.(plainShell) ?? plainShell;
  let parts: readonly FeatureParts[] = [];
  /** If this session cannot be opened, the jobs go back to the one that had them. */
  let ownsShell = !inherited;

  function handOver(): Inheritance | undefined {
    ownsShell = !shell.jobs().some((job) => job.running);
    return ownsShell ? undefined : { shell: plainShell, paths };
  }

  async function close(): Promise<void> {
    // First the features, so that a server of theirs can end in its own way before the shell ends every process.
    await Promise.allSettled(parts.map(async (part) => part.close?.()));
    await Promise.allSettled([ownsShell && shell.close(), model().close?.()]);
    session.close();
  }

  /** For a later `--continue`. An address from settings is left out, so that it needs their trust each time. */
  function noteModel(): void {
    const { baseUrl, contextWindow, thinking } = given;
    const details = { model: choice.model ?? model().id, baseUrl, contextWindow, thinking };
    orNothing(() => updateDetails(paths.projectDir, session.id, details));
  }

  async function configure(changes: Reconfiguration): Promise<void> {
    checkAgentOptions(changes);
    const { mode: newMode, ...modelChanges } = overridesFrom(changes);
    if (Object.keys(modelChanges).length > 0 || changes.apiKey !== undefined) {
      const previous = currentModel;
      const next = reconfigured({ ...choice, model: previous.id }, previous.id, {
        ...modelChanges,
        apiKey: changes.apiKey,
      });
      currentModel = await openModel(modelContext, next); // if the new choice cannot be used, the old one stays
      choice = next;
      given = reconfigured(given, previous.id, changes);
      if (session.turn() > 0) noteModel();
      await previous.close?.();
    }
    currentMode = newMode ?? currentMode;
  }

  try {
    const isOffered = (path: string): boolean => parts.some((part) => part.mayRead?.(path));
    const hasCommands =
      settings.features?.shell !== false &&
      (options.builtinTools?.includes("bash") ?? true) &&
      !options.tools?.some(({ name }) => name === "bash");
    const policy = await openPolicy({
      paths,
      settings,
      shell,
      isOffered,
      hasCommands,
      typed: options.permissions,
      mode,
      warn,
    });
    const environment: Environment = {
      ...project,
      paths,
      settings,
      shell,
      policy: harness.policy?.(policy) ?? policy,
      budget: new Budget(settings, harness.copyOf),
      approve: options.approve,
      askUser: harness.askUser,
      interactive: harness.interactive ?? false,
      isCopy: harness.copyOf !== undefined,
      mode,
      openModel: (id) => openModel(modelContext, reconfigured(choice, model().id, { model: id })),
    };
    const kernel = new Kernel(environment, { session, emit, model, steering }, options);
    parts = kernel.parts;
    const custom = (options.tools ?? []).map(fromCustomTool).reverse(); // of two with one name, the later
    kernel.add({ tools: () => custom });
    for (const feature of features) kernel.add(...[await feature.open(kernel.host)].flat());
    checkWanted(kernel, options);
    ownsShell = true;
    return { kernel, configure, handOver, close };
  } catch (error) {
    await close();
    throw error;
  }
}

/** What was asked for by name must not be left out in silence. */
function checkWanted({ host, parts }: Kernel, { builtinTools = [], verify, extensions }: CommandOptions): void {
  const tools = parts.flatMap((part) => part.tools?.(host.main) ?? []);
  const names = tools.filter(({ custom }) => !custom).map(({ name }) => name);
  const unknown = builtinTools.find((name) => !names.includes(name));
  if (unknown) throw new ConfigError(`There is no built-in tool "${unknown}". They are: ${names.join(", ")}.`);
  if (verify !== undefined) serviceOf(host, "checker");
  if (extensions && host.settings.features?.extensions === false) throw turnedOff("extensions");
}

type ModelContext = Pick<Environment, "paths" | "settings" | "keys"> & { emit(progress: Progress): void };
type Choice = ModelChoice & { apiKey: string | undefined };

async function openModel(context: ModelContext, choice: Choice): Promise<Model> {
  const model = await resolveModel({ ...context, ...choice });
  if (context.settings.maxCost === undefined || model.hasPrice) return model;
  throw new ConfigError(
    `The price of ${model.id} is unknown, so a cost limit cannot be kept. Remove the limit, or give the model a price under "providers" in settings.`,
  );
}
