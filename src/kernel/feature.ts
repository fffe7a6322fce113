// What built-in features get beyond extension.ts. None of this is published.

import type { Paths } from "../host/paths.ts";
import type { Confinement } from "../host/sandbox/sandbox.ts";
import type { LendTerminal, Shell } from "../host/shell.ts";
import type { Policy } from "../permissions/policy.ts";
import type { Finding } from "../settings/findings.ts";
import type { OpenProject, Project } from "../settings/load.ts";
import type { SettingsSource } from "../settings/schema.ts";
import { ConfigError } from "../util/errors.ts";
import type { Flags, Parsed } from "../util/flags.ts";
import { remembered } from "../util/remembered.ts";
import type { Approver, Mode } from "./approval.ts";
import type { Budget } from "./budget.ts";
import type { ChangeRecord, ExplainedDiff, FileChange, Journal, RecordedUncovered } from "./change.ts";
import type { AgentEvent } from "./event.ts";
import type { Host, Loop, Parts, Ui } from "./extension.ts";
import type { Call, Reply, Result, UserMessage } from "./message.ts";
import type { Model } from "./model.ts";
import type { TurnResult, Verification } from "./outcome.ts";
import type { Ending, Prompt, Seam, Wrapper } from "./seam.ts";
import type { Session } from "./session/session.ts";
import type { Action, Planned, Tool } from "./tool.ts";

/** The default export of a feature's `index.ts`. Whatever a plain run does not need is behind an `import()`. */
export interface Feature extends SettingsSource {
  /** Starts slow work for a first prompt that is already waiting, so that it goes on while the model is opened. */
  prefetch?(project: Pick<Project, "paths" | "settings">): void;
  /** Called once for each session. */
  open(host: FeatureHost): Opened | Promise<Opened>;
  /** Such as `zencode undo`, by name. */
  subcommands?: Subcommands;
  /** What `zencode doctor` checks, by topic. */
  doctor?: Readonly<Record<string, (project: Project) => Finding[] | Promise<Finding[]>>>;
  /** Turns logged changes into patches, for a reader of the log that opens no agent. */
  patches?(paths: Paths): Promise<(changes: readonly FileChange[]) => Promise<ExplainedDiff[]>>;
  /** Sessions have been removed, and it drops what only they needed. */
  prune?(paths: Paths, say: (text: string) => void): Promise<void>;
}

type Opened = FeatureParts | readonly FeatureParts[];

export interface FeatureParts extends Parts<FeatureLoop, Tool, Planned> {
  /** Round each request to the model, those of `askAside` too. */
  request?(loop: Pick<Loop, "tell" | "emit">): Wrapper<void, Reply>;
  /** Its fields of a turn's result. It gets the result as the features inside it have left it. */
  report?(result: TurnResult): Partial<TurnResult>;
  /** A question to put after a turn, where someone is there to answer. `signal` withdraws it. */
  offer?(result: TurnResult, ui: Ui, signal: AbortSignal): Promise<void>;
  /** Whether it has told the model of this real path, which may then be read wherever it is. */
  mayRead?(path: string): boolean;
  /** Its `turn` must see every prompt, so none may join a turn that is running. */
  judgesPrompts?: boolean;
  services?: Services;
}

/** What the agent's own methods are made of. Each is missing when its feature is off. */
export interface Services {
  journal?: Journal;
  checker?: Checker;
  compact?(focus: string | undefined, signal: AbortSignal): Promise<void>;
  /** Runs a command that the user typed, as a turn of its own, and shows the model its output. */
  runCommand?(command: string, signal: AbortSignal, lend?: LendTerminal): Promise<Result>;
  commandAccess?: CommandAccess;
  /** `asked` is set if the user asked for it. `compact` resolves to false if there was nothing to remove. */
  aroundCompaction?(
    loop: FeatureLoop,
    asked: { focus?: string } | undefined,
    compact: () => Promise<boolean>,
    signal: AbortSignal,
  ): Promise<boolean>;
}

/** For a feature that runs a command of the project's, as the model would. */
export interface CommandAccess {
  /** All that the rules and the user give this command. Undefined if it runs outside the sandbox. */
  confine(command: string, signal: AbortSignal): Promise<Confinement | undefined>;
  /** Sentences for the model on what the sandbox refused. The user is told too. */
  notes(command: string, sandbox: Confinement | undefined, output: string, failed: boolean): Promise<string[]>;
}

/** The project's check, for a turn that decides by itself when to run it. */
export interface Checker {
  /** Runs it, proves a pass, and records that in the log and the turn's result. */
  run(command: string, signal: AbortSignal): Promise<Verification | null>;
  /** Whether earlier turns left work unchecked, or tests to review. */
  hasUnproven(): Promise<boolean>;
  /** The check's settings as they are now, for an agent that works in a copy. */
  current(): { command?: string };
  /** The likely test command, where no check is set and none was declined. `quick` lists no huge folder. */
  suggest(options?: { quick?: boolean }): Promise<string | undefined>;
  /** Whether the last turn removed or skipped tests, or passed only by changing their runner. */
  cutsTests(): boolean;
  /** What the model did to files in this turn, without what the check wrote. */
  work(): Promise<{ changes: FileChange[]; gaps: RecordedUncovered[]; records: ChangeRecord[] }>;
}

/** Puts the model's question to the user. Resolves to an option or their own words, or to undefined for no answer. */
export type AskUser = (
  question: string,
  options: readonly string[],
  signal: AbortSignal,
) => Promise<string | undefined>;

/** All that an agent's loops share. */
export interface Environment extends Project {
  readonly shell: Shell;
  readonly policy: Policy;
  readonly budget: Budget;
  readonly approve: Approver | undefined;
  readonly askUser: AskUser | undefined;
  /** A person is at the prompt, and would rather not wait. */
  readonly interactive: boolean;
  /** The workspace is a throw-away copy, whose past is of no interest. */
  readonly isCopy: boolean;
  mode(): Mode;
  /** Another model beside the agent's own, which the caller closes. */
  openModel(id: string): Promise<Model>;
}

export interface FeatureHost extends Environment, Host {
  readonly main: FeatureLoop;
  /** Complete once every feature is open. */
  readonly services: Readonly<Services>;
  /** Another conversation with the same features, budget, permissions and shell. */
  openLoop(spec: LoopSpec): FeatureLoop;
  /** Logs `work` as a turn of its own, which makes it one step of undo. */
  runTurn(title: string, work: (signal: AbortSignal) => Promise<Ending>, signal: AbortSignal): Promise<TurnResult>;
  /** Expands a `/command`, and reads what is attached. */
  expand: Seam<Prompt, UserMessage>;
}

export interface LoopSpec {
  session: Session;
  emit(event: AgentEvent): void;
  model(): Model;
  /** Which of the features' tools it gets. By default all. */
  offers?(tool: Tool): boolean;
  /** Added to the system prompt. */
  sections?: readonly string[];
  steering?(): readonly UserMessage[];
}

export interface FeatureLoop extends Loop {
  readonly session: Session;
  /** It also passes on the entries of a loop that this one has opened. */
  emit(event: AgentEvent): void;
  model(): Model;
  tools(): readonly Tool[];
  /** The tool loop, without the `answer` wrappers. */
  answer: Seam<UserMessage, Reply>;
  /** Puts effects to the rules and the user. Resolves to undefined if they are allowed. */
  authorize(call: Call, action: Omit<Action, "run">, signal: AbortSignal): Promise<Refused | undefined>;
  /** The result of a call that a feature refuses before it is planned. The turn's result lists it. */
  deny(call: Call, title: string, reason: string): Result;
}

/** `message` is for the model, and `reason` for the user. */
export type Refused = { message: string; reason: string };

export type Subcommands = Readonly<Record<string, { summary: string; load(): Promise<Subcommand> }>>;

/** Its `--help` and its shell completion follow from these fields. */
export interface Subcommand<F extends Flags = Flags> {
  /** What may follow the name, such as `[PATH...]`, once for each form. A command without this refuses an argument. */
  takes?: readonly string[];
  /** What its first argument may be, for completion. */
  words?: readonly string[];
  about: string;
  flags: F;
  /** Said after a flag that it cannot read. */
  flagHint?: string;
  /** Resolves to the exit status. */
  run(args: Parsed<F>, program: Program): Promise<number>;
}

/** What a subcommand could not import without a cycle, since all of it depends on the list of features. */
export interface Program {
  commands: Subcommands;
  openProject: OpenProject;
}

/** For state that each conversation has for itself, such as which files it has read. */
export const perLoop: <T>(make: (loop: FeatureLoop) => T) => (loop: FeatureLoop) => T = remembered;

const PROVIDERS = {
  journal: "undo",
  checker: "verify",
  compact: "compaction",
  runCommand: "shell",
  commandAccess: "shell",
  aroundCompaction: "hooks",
} as const;

/** For work that cannot go on without it. */
export function serviceOf<Name extends keyof Services>(host: FeatureHost, name: Name): NonNullable<Services[Name]> {
  const service = host.services[name];
  if (!service) throw turnedOff(PROVIDERS[name]);
  return service;
}

export function turnedOff(feature: string): ConfigError {
  return new ConfigError(`That needs the feature "${feature}", which is turned off under "features" in settings.`);
}
