import { orNothing } from "../../host/files.ts";
import type { Paths } from "../../host/paths.ts";
import type { ExplainedDiff, FileChange } from "../../kernel/change.ts";
import { type Entry, TURN_TITLE_LENGTH } from "../../kernel/event.ts";
import {
  AGENT_ORIGIN,
  type Call as CallPart,
  type Content,
  type Message,
  type Part,
  type Reply,
  type Result,
} from "../../kernel/message.ts";
import { History } from "../../kernel/session/history.ts";
import { readLog, type WholeLog } from "../../kernel/session/session.ts";
import { idsIn, readBlob } from "../../kernel/session/store.ts";
import { tokensIn, tokensOf } from "../../kernel/tokens.ts";
import { splitByFile } from "../../util/change-report.ts";
import { remembered } from "../../util/remembered.ts";
import { explainMisses } from "./cache-misses.ts";
import type { Call, MessageId, Request, Row, RowContent, Span, Step, Timeline, Turn } from "./timeline.ts";

const IMAGE_TYPES = /^image\/(png|jpeg|gif|webp)$/;
/** These log no intent when they start, so only for other tools does its absence show that a call never ran. */
const PLAIN_READS = ["read_file", "list_files", "search", "job", "todo"];
/** A command may change such a file without the model ever seeing it, and then the page should not show it either. */
const SECRET_FILE = /(^|\/)\.env(\.|$)/i;
/** A title that was cut may end in part of a key, which no mask would match. Any less is just its vendor's prefix. */
const LONG_LAST_WORD = /(?<![\w-])([\w-]{8,})(?: …)?$/;

type DiffsOf = (changes: readonly FileChange[]) => Promise<ExplainedDiff[]>;
type Shared = { timeline: Timeline; idOf(message: Message): MessageId; paths: Paths; diffsOf: DiffsOf };
/** A call, with all that the log says of it. */
type LoggedCall = { part: CallPart; entries: Entry[]; result?: Result };

export async function buildTimeline(paths: Paths, id: string, patches: DiffsOf | undefined): Promise<Timeline> {
  const log = readLog(paths, "sessions", id);
  if (log.damage && log.entries.length === 0) throw new Error(log.damage);
  const session = { id, workspace: paths.workspace, forkOf: log.header?.forkOf ?? null };
  const timeline: Timeline = { ...session, warnings: [], images: {}, messages: [], histories: [], rows: [] };
  const diffsOf: DiffsOf = async (changes) =>
    ((await patches?.(changes)) ?? []).map((file) =>
      SECRET_FILE.test(file.path) ? { ...file, patch: "", omitted: "it may hold secrets" } : file,
    );
  await addThread({ timeline, idOf: messageStore(timeline, paths), paths, diffsOf }, log);
  explainMisses(timeline);
  return timeline;
}

/** Stores a message in the timeline, unless an equal one is there already, and gives its position. */
function messageStore({ messages, images }: Timeline, paths: Paths): Shared["idOf"] {
  const positions = new Map<string, MessageId>();
  function shown(part: Part | Content): Part | Content {
    if (part.type !== "media") return { ...part, state: undefined };
    const bytes = IMAGE_TYPES.test(part.mime) && orNothing(() => readBlob(paths, part.blob));
    if (bytes) images[part.blob] = { dataUrl: `data:${part.mime};base64,${Buffer.from(bytes).toString("base64")}` };
    return part;
  }
  return remembered((message: Message) => {
    const parts = (message.role === "assistant" ? message.parts : message.content).map(shown);
    const from = message.role === "user" ? message.source : message.role === "tool" ? "tool" : "model";
    const tool = message.role === "tool" ? message.name : undefined;
    const key = JSON.stringify([from, tool, parts]);
    const position = positions.get(key) ?? messages.push({ from, tool, parts, tokens: tokensOf(message) }) - 1;
    positions.set(key, position);
    return position;
  });
}

/** Turns one log into rows: the session's, or that of the subagent which the row `caller` began. */
async function addThread(shared: Shared, { entries, damage }: WholeLog, caller?: number): Promise<void> {
  const { timeline, idOf, paths, diffsOf } = shared;
  // The agent's own projection of the log. Its messages are a new array only after a compaction or a rewind.
  const history = new History(() => entries);
  const positionOf = remembered((_: readonly Message[]) => timeline.histories.push([]) - 1);
  const turns: Row<Turn>[] = [];
  const edits: Step["edits"] = [];
  /** Those that a call's row has told already. */
  const told = new Set<Entry>();
  /** The row that new rows go under. */
  let parent = caller;
  let lastStep: number | undefined;
  let [steps, setup] = [0, -1];
  let [previousAt, at] = [0, 0];

  const add = (content: RowContent, spans: Span[] = [], under = parent): number =>
    timeline.rows.push({ ...content, parent: under, thread: caller ?? 0, at, spans }) - 1;

  function nextRequest(): Request {
    const messages = history.messages();
    const ids = timeline.histories[positionOf(messages)] ?? [];
    for (const message of messages.slice(ids.length)) ids.push(idOf(message));
    return { setup, history: positionOf(messages), length: ids.length };
  }

  async function addCall(part: CallPart, ofStep: readonly Entry[], under: number): Promise<void> {
    const own = ofStep.filter((entry) => callIdOf(entry) === part.id);
    for (const entry of own) told.add(entry);
    const call = { part, entries: own, result: own.map(messageIn).find((message) => message?.role === "tool") };
    const row = add(await callRow(shared, call), spansOf(call), under);
    const id = own.find((entry) => entry.type === "subagent")?.sessionId;
    if (id === undefined || caller !== undefined) return;
    if (idsIn(paths.projectDir, "subagents").includes(id))
      return addThread(shared, readLog(paths, "subagents", id), row);
    timeline.warnings.push(`The log of subagent ${id} is missing, so its steps and cost are left out.`);
  }

  function addStep(message: Reply): number {
    const { usage, costUsd, stop, timing } = message;
    const past = { number: ++steps, previous: lastStep, edits: edits.splice(0), request: nextRequest() };
    const spans: Span[] = timing ? [{ kind: "model", start: timing.start, end: timing.start + timing.ms }] : [];
    lastStep = add({ kind: "step", ...past, reply: idOf(message), stop, usage, costUsd }, spans);
    return lastStep;
  }

  async function addReply(message: Reply, index: number): Promise<void> {
    const row = message.origin === AGENT_ORIGIN ? add({ kind: "ownCalls" }) : addStep(message);
    // A later step may use the same call ids.
    let end = index + 1;
    while (end < entries.length && messageIn(entries[end])?.role !== "assistant") end++;
    for (const part of message.parts) if (part.type === "call") await addCall(part, entries.slice(index, end), row);
  }

  async function addEntry(entry: Entry, index: number): Promise<unknown> {
    const turn = turns.at(-1);
    // For what has no timing of its own: inside a turn, it began when the entry before it was written.
    const sincePrevious: Span[] = [{ kind: "model", start: previousAt, end: at }];
    switch (entry.type) {
      case "turn_start": {
        if (caller !== undefined) return;
        const title = turnTitle(entry.title);
        const row: Row<Turn> = { kind: "turn", number: entry.turn, title, thread: 0, at, spans: [] };
        parent = timeline.rows.push(row) - 1;
        return turns.push(row);
      }
      case "turn_end": {
        const { status, error, changedFiles, verification, attempts } = entry.result;
        parent = caller;
        if (turn) turn.ending = { status, error, changedFiles, verification, attempts };
        turn?.spans.push({ kind: "other", start: at - entry.ms, end: at });
        if (turn && error !== undefined) turn.last = nextRequest();
        return;
      }
      case "message":
        if (entry.message.role === "assistant") return addReply(entry.message, index);
        return add({ kind: "message", message: idOf(entry.message) });
      case "context": {
        const tools = entry.tools.length > 0 ? tokensIn(JSON.stringify(entry.tools)) : 0;
        setup = add({ ...entry, kind: "setup", tokens: { system: tokensIn(entry.system), tools } });
        return;
      }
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
  for (const [index, entry] of entries.entries()) {
    [previousAt, at] = [at, Date.parse(entry.at)];
    if (!told.has(entry)) await addEntry(entry, index);
    history.apply(entry);
  }
}

function messageIn(entry: Entry | undefined): Message | undefined {
  return entry?.type === "message" ? entry.message : undefined;
}

function callIdOf(entry: Entry): string | undefined {
  const about = messageIn(entry) ?? entry;
  return "callId" in about ? about.callId : undefined;
}

async function callRow({ idOf, diffsOf }: Shared, { part, entries, result }: LoggedCall): Promise<Call> {
  const display = result?.display;
  const recorded = entries.filter((entry) => entry.type === "change");
  const files = await diffsOf(recorded.flatMap(({ changes }) => changes));
  // The tool's own diff of one file is in the log, so it outlives the undo store's copies.
  if (display?.type === "diff" && splitByFile(display).length === 1) {
    const same = files.find(({ path }) => path === display.path) ?? files[0];
    if (same) Object.assign(same, { path: display.path, patch: display.patch });
    else files.push({ path: display.path, change: "modified", patch: display.patch });
  }
  const search = entries.find((entry) => entry.type === "search");
  return {
    kind: "call",
    ...(search && { usage: search.usage, costUsd: search.costUsd }),
    name: part.name,
    input: part.input,
    title: result?.title && callTitle(result.title, part.input),
    status: result?.status,
    result: result && idOf(result),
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
  if (result.status === "denied" && !has("intent")) return answer ? [{ kind: "wait", start, end }] : [];
  const unanswered = result.status === "aborted" && neverRan;
  if (unanswered || answer?.decision === "deny") return [{ kind: "wait", start, end }];
  const began = answer ? Math.min(Math.max(Date.parse(answer.at), start), end) : start;
  const work: Span = { kind: has("subagent") ? "other" : "tool", start: began, end };
  return answer ? [{ kind: "wait", start, end: began }, work] : [work];
}

function callTitle(title: string, input: string): string {
  const isCut = (word: string): boolean => input.includes(word) && !new RegExp(`${word}(?![\\w-])`).test(input);
  return title.replace(LONG_LAST_WORD, (ending, word) => (isCut(word) ? "…" : ending));
}

function turnTitle(title: string): string {
  return title.length < TURN_TITLE_LENGTH ? title : `${title.replace(LONG_LAST_WORD, "")}…`;
}
