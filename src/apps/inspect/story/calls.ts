import type { ChangeRecord } from "../../../kernel/change.ts";
import type { Entry } from "../../../kernel/event.ts";
import type { Call as CallPart, Result } from "../../../kernel/message.ts";
import { splitByFile } from "../../../util/patch.ts";
import type { Library } from "./library.ts";
import type { Call, Span } from "./story.ts";
import { callTitle } from "./titles.ts";

/** These log no intent when they start, so only for other tools does its absence show that a call never ran. */
const PLAIN_READS = ["read_file", "list_files", "search", "job", "todo"];

/** A call, with all that the log says of it. */
export type OpenCall = { part: CallPart; entries: Entry[]; result?: Result };

export async function callOf({ part, entries, result }: OpenCall, library: Library): Promise<Call> {
  const display = result?.display;
  const recorded = entries.filter((entry): entry is Entry & ChangeRecord => entry.type === "change");
  const changes = await library.changes(
    recorded.flatMap((entry) => entry.changes),
    recorded.flatMap((entry) => entry.gaps),
  );
  // The diffs of a patch of several files are left to the undo store.
  if (display?.type === "diff" && splitByFile(display).length === 1) {
    // The tool's own diff is in the log, so it outlives the undo store's copies.
    const at = Math.max(
      0,
      changes.files.findIndex(({ path }) => path === display.path),
    );
    changes.files[at] = {
      path: display.path,
      change: changes.files[at]?.change ?? "modified",
      patch: library.text(display.patch),
    };
  }
  return {
    kind: "call",
    name: part.name,
    input: library.text(part.input),
    title: result?.title && callTitle(result.title, part.input),
    status: result?.status,
    result: result && library.message(result),
    exitCode: display?.type === "command" ? display.exitCode : undefined,
    approvals: entries
      .filter((entry) => entry.type === "approval")
      .map(({ decision, title, reason }) => ({ decision, title, reason })),
    changes: changes.files.length + changes.gaps.length > 0 ? changes : undefined,
    subagent: entries.find((entry) => entry.type === "subagent")?.name,
  };
}

/** A call's timing includes its questions. The log has the time of each answer, so all before the last is waiting. */
export function spansOf({ part, entries, result }: OpenCall): Span[] {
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
