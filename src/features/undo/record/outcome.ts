import { isGenerated } from "../../../host/generated.ts";
import type { FileChange } from "../../../kernel/change.ts";
import type { GitFindings } from "../git/watch.ts";
import type { Finding } from "../scan/scan.ts";
import { TICK_MS } from "../scan/tree.ts";
import { ancestorsOf, isWithin, movable, nameOf, sameState } from "../state.ts";
import type { Store } from "../store/store.ts";
import type { Span } from "./activity.ts";
import type { CallNote } from "./call-note.ts";
import { movesAmong, type Outcome, sortFindings, timeOf, writtenChanges } from "./findings.ts";
import { compareHeld, type Held } from "./held.ts";

const BY_ANOTHER = "changed while another ZenCode was at work, so it may be that one's";
const GONE = "removed or moved, and there is no copy: it was in a large ignored folder";
const BY_USER = "changed while the check ran, so it may be your own work";
/** Not `.git`, nor a subcommand that only looks. */
const MAY_CHANGE_GIT = /(?<![\w.])git (?!(--no-pager )?(status|diff|log|show|blame|grep|ls-files|rev-parse)\b)/;

interface Evidence {
  findings: readonly Finding[];
  /** What has gone from inside the folders that are not walked. */
  gone?: readonly string[];
  git: GitFindings;
  knownId(path: string): string | undefined;
}

/** What a call did, from its note and from what was found after it. `spare` may be dropped from the trash. */
export function outcomeOf(
  workspace: string,
  store: Store,
  { written, held = [], turnStart }: CallNote,
  { findings, gone = [], git, knownId }: Evidence,
): Outcome & { spare: Held[] } {
  const moves = movesAmong(findings, knownId);
  const moved = new Set(findings.map(({ movedFrom }) => movedFrom));
  const fromTrash = compareHeld(
    workspace,
    store,
    held.filter(({ path }) => !moved.has(path)),
  );
  const spare = [...fromTrash.spare, ...held.filter(({ path }) => moved.has(path))];
  const worktrees = git.newWorktrees.map((path) => topOfWorktree(path, findings));
  const unwalked = worktrees
    .filter((path) => !findings.some((finding) => finding.path === path && !finding.isSkipped))
    .map((path) => ({ path, before: null, after: movable() }));

  // Each of these knows more about its paths than the scan does.
  const known = [...unwalked, ...moves, ...writtenChanges(workspace, store, written), ...fromTrash.changes];
  const exact = new Map(known.map((change) => [change.path, change]));
  const explained = new Set([
    ...[...held, ...unwalked].flatMap(({ path }) => [...ancestorsOf(path), path]),
    ...git.folders,
  ]);
  const isExplained = ({ path, wasSkipped, isSkipped }: Finding): boolean =>
    exact.has(path) || (explained.has(path) && (wasSkipped === "git" || Boolean(wasSkipped && isSkipped)));
  const scanned = sortFindings(
    workspace,
    findings.filter((finding) => !isExplained(finding)),
    turnStart,
  );
  const changes = [...scanned.changes, ...exact.values()].filter(({ before, after }) => !sameState(before, after));
  const told = new Set([...exact.keys(), ...scanned.gaps.flatMap(({ path, lost }) => (lost ? path : []))]);
  const losses = gone
    .filter((path) => ![...ancestorsOf(path), path].some((part) => told.has(part)))
    .map((path) => ({ path, reason: GONE, lost: true }));

  const isCheckedOut = ({ path, after }: FileChange): boolean =>
    git.switched.get(path) === (after === null ? "removed" : "written") || worktrees.some((top) => isWithin(top, path));
  const checkedOut = new Set(changes.filter(isCheckedOut).flatMap(({ path }) => [...ancestorsOf(path), path]));
  return {
    changes,
    gaps: [...scanned.gaps, ...losses, ...fromTrash.gaps, ...git.gaps],
    checkedOut: changes.map(({ path }) => path).filter((path) => checkedOut.has(path)),
    git: git.changes,
    spare,
  };
}

/** The worktree, or a folder that was made for it and is not walked. */
function topOfWorktree(path: string, findings: readonly Finding[]): string {
  return findings.find((found) => found.before === null && found.isSkipped && isWithin(found.path, path))?.path ?? path;
}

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
