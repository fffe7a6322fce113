import type { LazyDiagnostics } from "../features/diagnostics/index.ts";
import type { Hooks } from "../features/hooks/index.ts";
import type { PromptCommand } from "../features/skills/commands.ts";
import type { Knowledge } from "../features/skills/index.ts";
import type { Journal } from "../features/undo/journal.ts";
import type { Paths } from "../host/paths.ts";
import type { Shell } from "../host/shell.ts";
import type { Approver, Denial, Mode } from "../kernel/approval.ts";
import type { Progress } from "../kernel/event.ts";
import { addCost, addUsage, NO_USAGE, type Usage } from "../kernel/message.ts";
import type { Model } from "../kernel/model.ts";
import type { AttemptSummary, Verification } from "../kernel/outcome.ts";
import type { Session } from "../kernel/session/session.ts";
import type { Tool } from "../kernel/tool.ts";
import type { Keys } from "../models/keys.ts";
import type { Policy } from "../permissions/policy.ts";
import type { Settings } from "../settings/schema.ts";

/** What one agent's wrappers work with. */
export interface Runtime {
  readonly paths: Paths;
  readonly settings: Settings;
  readonly trusted: boolean;
  readonly keys: Keys;
  readonly session: Session;
  readonly shell: Shell;
  readonly knowledge: Knowledge;
  readonly policy: Policy;
  readonly journal: Journal;
  readonly hooks: Hooks | undefined;
  readonly diagnostics: LazyDiagnostics | undefined;
  readonly tally: Tally;
  /** Calls that ignored an abort and are still running. */
  readonly stragglers: Set<Promise<unknown>>;
  readonly approve: Approver | undefined;
  model(): Model;
  mode(): Mode;
  /** The same array until the tools change. */
  tools(): readonly Tool[];
  /** The system prompt as it would be written now. A section that changes later is told to the model. */
  prompt(): Promise<{ opening: string; sections: readonly string[] }>;
  commands(): Promise<PromptCommand[]>;
  emit(progress: Progress): void;
}

/** The running totals of the current turn, which its subagents add to as well. */
export interface Tally {
  steps: number;
  usage: Usage;
  costUsd: number | null;
  denied: Denial[];
  verification: Verification | null;
  /** Caches that the check wrote. They can be undone, but are not named among the changed files. */
  byproducts: ReadonlySet<string>;
  attempts: readonly AttemptSummary[] | null;
  /** The start of the last answer, when it was cut off and the model went on in another reply. */
  answerStart: string;
  /** The known cost since the agent was opened, which is carried from turn to turn. */
  totalUsd: number;
}

export function emptyTally(totalUsd = 0): Tally {
  return {
    steps: 0,
    usage: NO_USAGE,
    costUsd: 0,
    denied: [],
    verification: null,
    byproducts: new Set(),
    attempts: null,
    answerStart: "",
    totalUsd,
  };
}

export function charge(tally: Tally, spent: { usage: Usage; costUsd: number | null }): void {
  tally.usage = addUsage(tally.usage, spent.usage);
  tally.costUsd = addCost(tally.costUsd, spent.costUsd);
  tally.totalUsd += spent.costUsd ?? 0;
}
