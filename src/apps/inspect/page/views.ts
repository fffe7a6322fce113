// What each kind of row says. The timeline, the details and the search are all made from this.

import type { ExplainedDiff, Uncovered } from "../../../kernel/change.ts";
import type { AttemptSummary } from "../../../kernel/outcome.ts";
import { formatCost, formatElapsed, formatTokens } from "../../../util/figures.ts";
import { isObject, parseJson } from "../../../util/json.ts";
import { plural } from "../../../util/words.ts";
import type { Call, Changes, MessageId, Setup, Turn } from "../timeline.ts";
import { type PageModel, type RowNode, totalOf } from "./model.ts";

export const MESSAGE_NAMES = { person: "Prompt", agent: "Note", model: "Reply", tool: "Result" } as const;
const DECISIONS = { once: "Approved once", always: "Approved always", deny: "Denied" } as const;
export const ENDINGS = {
  failed: ["bad", "failed"],
  unverified: ["bad", "ended without a passing check"],
  limit: ["warn", "stopped at a limit"],
  aborted: ["warn", "was interrupted"],
  unfinished: ["warn", "has not finished"],
} as const;

/** One that is falsy does not apply. */
export type Remark = readonly [tone: "good" | "bad" | "warn" | "plain", text: string] | false | "" | undefined;
/** By title. */
export type Sections = Readonly<Record<string, string | MessageId | undefined>>;

export interface View {
  /** These three make its line in the timeline. */
  name: string;
  text: string;
  badges?: Remark[];
  remarks?: Remark[];
  changes?: Changes;
  sections?: Sections;
}

export function viewOf(page: PageModel, row: RowNode): View {
  switch (row.kind) {
    case "turn":
      return turnView(page, row);
    case "call":
      return callView(page, row);
    case "step": {
      const tools = new Set(row.children.flatMap((call) => (call.kind === "call" ? call.name : [])));
      const stop: Remark = row.stop !== "end" && ["bad", row.stop === "length" ? "cut off" : "refused"];
      return {
        name: `Step ${row.number}`,
        text: page.textOf(row.reply).trim() || (tools.size > 0 ? `calls ${[...tools].join(", ")}` : ""),
        badges: [stop, row.miss && ["warn", "cache miss"]],
        remarks: [row.miss && ["warn", `Cache miss. ${row.miss}`]],
        sections: { Answer: row.reply },
      };
    }
    case "message": {
      const name = MESSAGE_NAMES[page.message(row.message).from];
      return { name, text: page.textOf(row.message), sections: { Text: row.message } };
    }
    case "ownCalls":
      return { name: "ZenCode", text: "made these calls for the model, with no request" };
    case "setup":
      return {
        name: "Setup",
        text: `${row.model}, ${plural(row.tools.length, "tool")}, a window of ${formatTokens(row.contextWindow)} tokens`,
        remarks: [["plain", `From here on, each request to ${row.model} starts with this.`]],
        sections: setupSections(row),
      };
    case "partial":
      return { name: "Reply", text: row.text, badges: [["warn", "interrupted"]], sections: { "Not sent": row.text } };
    case "compaction": {
      const sizes = `${formatTokens(row.tokensBefore)} → ${formatTokens(row.tokensAfter)} tokens`;
      return {
        name: "Compaction",
        text: sizes,
        badges: [["plain", row.method]],
        remarks: [["plain", `${sizes}, with ${plural(row.masks, "old output")} shortened.`]],
        sections: { Summary: row.summary },
      };
    }
    case "check":
      return {
        name: "Check",
        text: row.command,
        badges: [row.passed ? ["good", "passed"] : ["bad", "failed"]],
        remarks: [row.failedBefore && ["warn", "It failed before this turn too."]],
        sections: { [`Command, round ${row.round}`]: row.command, Output: row.output },
      };
    case "attempts": {
      const turn = page.parentOf(row);
      const tried = (turn?.kind === "turn" && turn.ending?.attempts) || [];
      return { name: "Attempts", text: "their steps are not logged", remarks: tried.map(attemptRemark) };
    }
    case "rewind": {
      const effect = `The model is no longer sent turn ${row.target} or later ones.`;
      return { name: "Rewind", text: `to before turn ${row.target}`, remarks: [["plain", effect]] };
    }
    default:
      return {
        name: { undo: "Undo", redo: "Redo", change: "Changes" }[row.kind],
        text: `turn ${row.target}: ${row.changes.files.map(({ path }) => path).join(", ") || "no files"}`,
        badges: [row.left.length > 0 && ["bad", "conflict"]],
        remarks: row.left.map((path) => ["bad", `Left because of a conflict: ${path}`]),
        changes: row.changes,
      };
  }
}

function turnView(page: PageModel, { number, title, rewound, ending, children }: RowNode<Turn>): View {
  const { status = "unfinished", error, verification: check, changedFiles } = ending ?? {};
  const prompt = children
    .filter((row) => row.kind === "message")
    .find(({ message }) => page.message(message).from === "person");
  return {
    name: `Turn ${number}`,
    text: title,
    badges: [status !== "done" && [ENDINGS[status][0], status], rewound && ["plain", "rewound"]],
    remarks: [
      !ending && ["warn", "It was still running when this page was written, or ZenCode was killed."],
      rewound && ["plain", "Later requests leave this turn out."],
      error && ["bad", `It stopped: ${error}`],
      !!check && [check.passed ? "good" : "bad", `The check ${check.passed ? "passed" : "failed"}: ${check.command}`],
      !!check?.weakenedTests.length && ["warn", `Test changes to review: ${check.weakenedTests.join(", ")}`],
    ],
    sections: {
      Prompt: prompt?.message ?? title,
      "Last answer": children.findLast((row) => row.kind === "step")?.reply,
      "Changed files": changedFiles?.join("\n") || undefined,
    },
  };
}

function callView(page: PageModel, call: RowNode<Call>): View {
  const { name, title, status = "no result", exitCode, approvals, changes } = call;
  const outcome = exitCode ? `exit ${exitCode}` : status;
  const waited = totalOf(call.spans, "wait");
  const input = inputSections(call.input);
  // Where nobody answered, only the result tells why the call did not run.
  const isRefused = status === "skipped" || (status === "denied" && approvals.at(-1)?.decision !== "deny");
  // A title such as "read a.ts" would repeat the name beside it.
  const repeatsName = (verb: string): boolean => name !== "bash" && name.split("_").includes(verb);
  return {
    name,
    text:
      title?.replace(/^(\w+):? /, (lead, verb) => (repeatsName(verb) ? "" : lead)) ?? Object.values(input).join(" "),
    badges: [
      call.subagent !== undefined && ["plain", "subagent"],
      approvals.some(({ decision }) => decision !== "deny") && ["warn", "approved"],
      changes.files.length > 0 && ["good", plural(changes.files.length, "file")],
      outcome !== "ok" && ["bad", outcome],
    ],
    remarks: [
      ...approvals.map(
        ({ decision, title, reason }): Remark => [
          decision === "deny" ? "bad" : "warn",
          `${DECISIONS[decision]} after ${formatElapsed(waited)}: ${title}${reason ? `. “${reason}”` : ""}`,
        ],
      ),
      isRefused && ["bad", page.textOf(call.result)],
    ],
    changes,
    sections: { ...input, Result: isRefused ? undefined : call.result },
  };
}

/** A call's arguments as a person would read them. */
function inputSections(input: string): Sections {
  const fields = parseJson(input);
  if (!isObject(fields)) return { Input: input };
  const shown = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [`Input: ${name}`, shown(value)]));
}

/** What stands in place of a diff that has no lines. Empty if it has some. */
export function noLines({ path, patch, omitted }: ExplainedDiff): string {
  if (/^@@/m.test(patch)) return "";
  return `No diff: ${omitted ?? (path.endsWith("/") ? "it is a folder" : "no line changed")}.`;
}

export function uncovered({ path, reason }: Uncovered): string {
  return `Undo does not cover ${path}: ${reason}`;
}

export function setupSections({ system, tools }: Setup): Sections {
  const described = tools.map(({ name, description, parameters }) => [
    `Tool: ${name}`,
    `${description}\n\n${JSON.stringify(parameters, null, 2)}`,
  ]);
  return { "System prompt": system, ...Object.fromEntries(described) };
}

function attemptRemark({ model, status, applied, changedLines, ms, costUsd, error }: AttemptSummary): Remark {
  const cost = costUsd !== null && formatCost(costUsd);
  const facts = [status, `${plural(changedLines, "line")} changed`, formatElapsed(ms), cost, error].filter(Boolean);
  return [applied ? "good" : "plain", `${model}${applied ? ", applied" : ""}: ${facts.join(" · ")}`];
}
