import type { Paths } from "../../host/paths.ts";
import type { FileChange, FileDiff } from "../../kernel/change.ts";
import { type Entry, TURN_TITLE_LENGTH } from "../../kernel/event.ts";
import type { Call as CallPart, Reply, Result } from "../../kernel/message.ts";
import { readLog, type WholeLog } from "../../kernel/session/session.ts";
import { idsIn } from "../../kernel/session/store.ts";
import { splitByFile } from "../../util/change-report.ts";
import { explainMisses, type MessageTable, messageTable, Requests } from "./requests.ts";
import type { Call, Row, RowContent, Span, Step, Timeline, Turn } from "./timeline.ts";

/** These log no intent when they start, so only for other tools does its absence show that a call never ran. */
const PLAIN_READS = ["read_file", "list_files", "search", "job", "todo"];
/** A command may change such a file without the model ever seeing it, and then the page should not show it either. */
const SECRET_FILE = /(^|\/)\.env(\.|$)/i;
/** A title that was cut may end in part of a key, which no mask would match. Any less is just its vendor's prefix. */
const LONG_LAST_WORD = /(?<![\w-])([\w-]{8,})(?: …)?$/;

type DiffsOf = (changes: readonly FileChange[]) => Promise<FileDiff[]>;
type Shared = { timeline: Timeline; table: MessageTable; paths: Paths; subagents: Set<string>; diffsOf: DiffsOf };
/** A call, with all that the log says of it. */
type LoggedCall = { part: CallPart; entries: Entry[]; result?: Result };

export async function buildTimeline(paths: Paths, id: string, patches: DiffsOf | undefined): Promise<Timeline> {
  const log = readLog(paths, "sessions", id);
  if (log.damage && log.entries.length === 0) throw new Error(log.damage);
  const session = { id, workspace: paths.workspace, forkOf: log.header?.forkOf ?? null };
  const timeline: Timeline = { ...session, warnings: [], images: {}, messages: [], links: [], rows: [] };
  const diffsOf: DiffsOf = async (changes) =>
    ((await patches?.(changes)) ?? []).map((file) => (SECRET_FILE.test(file.path) ? { ...file, patch: "" } : file));
  const subagents = new Set(idsIn(paths.projectDir, "subagents"));
  await addThread({ timeline, table: messageTable(timeline, paths), paths, subagents, diffsOf }, log);
  explainMisses(timeline);
  return timeline;
}

/** Turns one log into rows: the session's, or that of the subagent which the row `caller` began. */
async function addThread(shared: Shared, { entries, damage }: WholeLog, caller?: number): Promise<void> {
  const { timeline, table, diffsOf } = shared;
  const requests = new Requests(table, entries);
  const turns: Row<Turn>[] = [];
  const edits: Step["edits"] = [];
  /** The last step's calls. They become rows once all is known of them, so that a subagent's rows can follow its call. */
  let calls: LoggedCall[] = [];
  /** The row that new rows go under. */
  let parent = caller;
  let lastStep: number | undefined;
  let steps = 0;
  let [previousAt, at] = [0, 0];

  const add = (content: RowContent, spans: Span[] = [], under = parent): number =>
    timeline.rows.push({ ...content, parent: under, thread: caller ?? 0, at, spans }) - 1;

  async function addCalls(): Promise<void> {
    for (const call of calls.splice(0)) {
      const row = add(await callRow(shared, call), spansOf(call), lastStep);
      const id = call.entries.find((entry) => entry.type === "subagent")?.sessionId;
      if (id === undefined || caller !== undefined) continue;
      if (shared.subagents.has(id)) await addThread(shared, readLog(shared.paths, "subagents", id), row);
      else timeline.warnings.push(`The log of subagent ${id} is missing, so its steps and cost are left out.`);
    }
  }

  function addStep(message: Reply): void {
    const { usage, costUsd, stop, timing, parts } = message;
    const past = { number: ++steps, previous: lastStep, edits: edits.splice(0), ...requests.now(usage.input) };
    const spans: Span[] = timing ? [{ kind: "model", start: timing.start, end: timing.start + timing.ms }] : [];
    lastStep = add({ kind: "step", ...past, reply: table.idOf(message), stop, usage, costUsd }, spans);
    calls = parts.filter((part) => part.type === "call").map((part) => ({ part, entries: [] }));
  }

  async function addEntry(entry: Entry): Promise<unknown> {
    const turn = turns.at(-1);
    // For what has no timing of its own: inside a turn, it began when the entry before it was written.
    const sincePrevious: Span[] = [{ kind: "model", start: previousAt, end: at }];
    switch (entry.type) {
      case "turn_start": {
        if (caller !== undefined) return;
        const row: Row<Turn> = {
          kind: "turn",
          number: entry.turn,
          title: turnTitle(entry.title),
          thread: 0,
          at,
          spans: [],
        };
        parent = timeline.rows.push(row) - 1;
        return turns.push(row);
      }
      case "turn_end": {
        const { status, error, changedFiles, verification, attempts } = entry.result;
        parent = caller;
        if (turn) turn.ending = { status, error, changedFiles, verification, attempts, at };
        if (turn && error !== undefined) turn.last = requests.now().request;
        return;
      }
      case "message":
        if (entry.message.role === "assistant") return addStep(entry.message);
        return add({ kind: "message", message: table.idOf(entry.message) });
      case "context":
        return requests.useSetup(entry, add({ ...entry, kind: "setup" }));
      case "partial":
        return add({ kind: "partial", text: entry.text }, sincePrevious);
      case "compaction": {
        edits.push("compaction");
        const spans = entry.usage && !turn?.ending ? sincePrevious : [];
        return add({ ...entry, kind: "compaction", masks: entry.masks?.length ?? 0 }, spans);
      }
      case "check":
        return add({ ...entry, kind: "check" }, [{ kind: "tool", start: at - entry.ms, end: at }]);
      case "attempts":
        return add({ ...entry, kind: "attempts" });
      case "change": {
        if (entry.changes.length + entry.gaps.length === 0) return;
        const changes = { files: await diffsOf(entry.changes), gaps: entry.gaps };
        return add({ kind: "change", target: entry.target, changes, left: [] });
      }
      case "undo": {
        if (entry.planned) return;
        const changes = { files: await diffsOf(entry.changes), gaps: [] };
        return add({ kind: entry.direction, target: entry.target, changes, left: entry.left ?? [] });
      }
      case "rewind":
        for (const earlier of turns) if (earlier.number >= entry.target) earlier.rewound = true;
        edits.push("rewind");
        return add({ kind: "rewind", target: entry.target });
    }
  }

  if (damage) timeline.warnings.push(`${damage} The page shows only what came before it.`);
  for (const entry of entries) {
    [previousAt, at] = [at, Date.parse(entry.at)];
    if (!attachToCall(calls, entry)) {
      // An entry can come while calls still run, and must not part them from their results.
      if (entry.type === "turn_start" || calls.every(({ result }) => result)) await addCalls();
      await addEntry(entry);
    }
    requests.history.apply(entry);
  }
  await addCalls();
}

/** False if the entry is not about one of these calls. */
function attachToCall(calls: readonly LoggedCall[], entry: Entry): boolean {
  const result = entry.type === "message" && entry.message.role === "tool" ? entry.message : undefined;
  const id = result?.callId ?? ("callId" in entry ? entry.callId : undefined);
  const named = calls.filter(({ part }) => part.id === id);
  const call = named.find((one) => !one.result) ?? named.at(-1);
  if (call && result) call.result = result;
  else call?.entries.push(entry);
  return call !== undefined;
}

async function callRow({ table, diffsOf }: Shared, { part, entries, result }: LoggedCall): Promise<Call> {
  const display = result?.display;
  const recorded = entries.filter((entry) => entry.type === "change");
  const files = await diffsOf(recorded.flatMap(({ changes }) => changes));
  // The tool's own diff of one file is in the log, so it outlives the undo store's copies.
  if (display?.type === "diff" && splitByFile(display).length === 1) {
    const same = files.find(({ path }) => path === display.path) ?? files[0];
    if (same) Object.assign(same, { path: display.path, patch: display.patch });
    else files.push({ path: display.path, change: "modified", patch: display.patch });
  }
  return {
    kind: "call",
    name: part.name,
    input: part.input,
    title: result?.title && callTitle(result.title, part.input),
    status: result?.status,
    result: result && table.idOf(result),
    exitCode: display?.type === "command" ? display.exitCode : undefined,
    approvals: entries
      .filter((entry) => entry.type === "approval")
      .map(({ decision, title, reason }) => ({ decision, title: callTitle(title, part.input), reason })),
    changes: { files, gaps: recorded.flatMap(({ gaps }) => gaps) },
    subagent: entries.find((entry) => entry.type === "subagent")?.name,
  };
}

/** A call's timing includes its questions. The log has the time of each answer, so all before the last is waiting. */
function spansOf({ part, entries, result }: LoggedCall): Span[] {
  if (!result?.timing) return [];
  const { start, ms } = result.timing;
  const end = start + ms;
  const has = (type: Entry["type"]): boolean => entries.some((entry) => entry.type === type);
  const answer = entries.findLast((entry) => entry.type === "approval");
  const neverRan = !has("intent") && !has("subagent") && !PLAIN_READS.includes(part.name);
  const unanswered = result.status === "aborted" && neverRan;
  if (unanswered || answer?.decision === "deny") return [{ kind: "wait", start, end }];
  const began = answer ? Math.min(Math.max(Date.parse(answer.at), start), end) : start;
  const work: Span = { kind: has("subagent") ? "subagent" : "tool", start: began, end };
  return answer ? [{ kind: "wait", start, end: began }, work] : [work];
}

function callTitle(title: string, input: string): string {
  const isCut = (word: string): boolean => input.includes(word) && !new RegExp(`${word}(?![\\w-])`).test(input);
  return title.replace(LONG_LAST_WORD, (ending, word) => (isCut(word) ? "…" : ending));
}

function turnTitle(title: string): string {
  return title.length < TURN_TITLE_LENGTH ? title : `${title.replace(LONG_LAST_WORD, "")}…`;
}
