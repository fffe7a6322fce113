import { isGenerated } from "../../../host/generated.ts";
import type { FileChange } from "../../../kernel/change.ts";
import { timeOf } from "../disk.ts";
import { TICK_MS } from "../scan/tree.ts";
import { nameOf } from "../state.ts";
import type { Span } from "./activity.ts";
import type { Outcome } from "./outcome.ts";

// Not all that changes during a call is that call's work.

const BY_ANOTHER = "changed while another ZenCode was at work, so it may be that one's";
const BY_USER = "changed while the check ran, so it may be your own work";
/** Not `.git`, nor a subcommand that only looks. */
const MAY_CHANGE_GIT = /(?<![\w.])git (?!(--no-pager )?(status|diff|log|show|blame|grep|ls-files|rev-parse)\b)/;

/** Sets aside what other sessions wrote, and what changed during their commands unless this command names it. */
export function withoutOthers(workspace: string, outcome: Outcome, others: readonly Span[], command: string): Outcome {
  const claimed = new Set(others.flatMap(({ paths }) => paths));
  const commands = others.filter(({ ranCommand }) => ranCommand);
  function isOthers(change: FileChange): boolean {
    if (claimed.has(change.path)) return true;
    if (commands.length === 0 || command.includes(nameOf(change.path))) return false;
    const time = timeOf(workspace, change);
    // A file's time may lag by a tick, and has the fractions of a millisecond that a span lacks.
    return commands.some(({ start, end }) => time > start - TICK_MS && time < end + 1);
  }
  const own = setAside(outcome, isOthers, `${BY_ANOTHER}; name it to undo it`);
  if (MAY_CHANGE_GIT.test(command)) return own;
  return commands.length > 0
    ? withoutGit(own, BY_ANOTHER)
    : { ...own, git: own.git?.map((one) => ({ ...one, unsure: true })) };
}

/** People go on working while a check runs, so only what tools generate is taken for its work. */
export function withoutUsers(outcome: Outcome): Outcome {
  const isTyped = ({ path }: FileChange): boolean => !isGenerated(path);
  return withoutGit(setAside(outcome, isTyped, `${BY_USER}; name it to undo it`), BY_USER);
}

function setAside(outcome: Outcome, isUnsure: (change: FileChange) => boolean, reason: string): Outcome {
  const unsure = new Set(outcome.changes.filter(isUnsure));
  return {
    ...outcome,
    changes: outcome.changes.filter((change) => !unsure.has(change)),
    gaps: [...outcome.gaps, ...[...unsure].map(({ path }) => ({ path, reason }))],
    unsure: [...(outcome.unsure ?? []), ...unsure],
  };
}

function withoutGit({ git = [], ...outcome }: Outcome, reason: string): Outcome {
  return { ...outcome, gaps: [...outcome.gaps, ...git.map(({ repository }) => ({ path: repository, reason }))] };
}
