// How a row looks in one line.

import { oneLine } from "../../../util/escape.ts";
import { formatElapsed, formatTokens } from "../../../util/figures.ts";
import { plural } from "../../../util/words.ts";
import type { Call, PageMessage, Span } from "../timeline.ts";
import { box, type Child, drawing, el } from "./dom.ts";
import { type Extent, extentOf, type PageModel, type RowNode, spansIn, totalOf, withoutOverlaps } from "./model.ts";

const WIDTH = 160;
const TRACK_WIDTH = 1000;
/** A call of a millisecond still has to show. */
const THINNEST = 8;

export const TIME_KINDS = [
  { kind: "model", name: "Model", short: "model" },
  { kind: "tool", name: "Tools", short: "tools" },
  { kind: "wait", name: "Waiting for approval", short: "waiting" },
] as const;

export type Badge = readonly [text: string, tone: "good" | "bad" | "warn" | "plain"];
export type Label = { name: string; text: string; badges: Badge[] };

export const MESSAGE_NAMES: Readonly<Record<PageMessage["from"], string>> = {
  person: "Prompt",
  agent: "Note",
  model: "Reply",
  tool: "Result",
};

export function badge([text, tone]: Badge): HTMLElement {
  return el("span", `badge ${tone}`, text);
}

/** The cells of a row: its label, its bars on a scale that runs over `extent`, and how long it took. */
export function rowCells(row: RowNode, extent: Extent, ...label: Child[]): HTMLElement[] {
  return [el("span", "label", label), el("span", "track", track(row, extent)), el("span", "took", durationOf(row))];
}

/** A turn's bars are those of all its rows. */
function track(row: RowNode, extent: Extent): SVGElement {
  const isTurn = row.kind === "turn";
  const spans = isTurn ? withoutOverlaps(spansIn([row])) : row.spans;
  const scale = TRACK_WIDTH / Math.max(1, extent.end - extent.start);
  const bar = ({ start, end }: Span): string => {
    const width = Math.max((end - start) * scale, isTurn ? 0 : THINNEST);
    return box(Math.min((start - extent.start) * scale, TRACK_WIDTH - width), 0, width, 1);
  };
  const layers = (["subagent", "wait", "model", "tool"] as const)
    .map((kind): [string, string] => [kind, spans.map((span) => (span.kind === kind ? bar(span) : "")).join("")])
    .filter(([, path]) => path);
  return drawing(TRACK_WIDTH, 1, layers);
}

export function durationOf(row: RowNode): string {
  if (row.kind !== "turn") return row.spans.length > 0 ? formatElapsed(totalOf(row.spans)) : "";
  const { start, end } = extentOf(row);
  return formatElapsed(end - start);
}

export function labelOf(page: PageModel, row: RowNode): Label {
  const label = (name: string, text: string, ...badges: (Badge | false | undefined)[]): Label => ({
    name: oneLine(name, WIDTH),
    text: oneLine(text, WIDTH),
    badges: badges.filter((one) => typeof one === "object"),
  });
  switch (row.kind) {
    case "turn": {
      const status = row.ending?.status ?? "unfinished";
      const tone = status === "failed" || status === "unverified" ? "bad" : "warn";
      const ending: Badge | false = status !== "done" && [status, tone];
      return label(`Turn ${row.number}`, row.title, ending, row.rewound && ["rewound", "plain"]);
    }
    case "step": {
      const tools = new Set(row.children.flatMap((call) => (call.kind === "call" ? [call.name] : [])));
      const words = page.textOf(row.reply).trim() || (tools.size > 0 ? `calls ${[...tools].join(", ")}` : "");
      const stop: Badge | false = row.stop !== "end" && [row.stop === "length" ? "cut off" : "refused", "bad"];
      return label(`Step ${row.number}`, words, stop, row.miss !== undefined && ["cache miss", "warn"]);
    }
    case "call":
      return label(row.name, withoutVerb(row) ?? row.input, ...callBadges(row));
    case "message":
      return label(MESSAGE_NAMES[page.message(row.message).from], page.textOf(row.message));
    case "setup":
      return label("Setup", `${row.model}, ${plural(row.tools.length, "tool")}`);
    case "partial":
      return label("Reply", row.text, ["interrupted", "warn"]);
    case "compaction": {
      const sizes = `${formatTokens(row.tokensBefore)} → ${formatTokens(row.tokensAfter)} tokens`;
      return label("Compaction", sizes, [row.method, "plain"]);
    }
    case "check":
      return label("Check", row.command, row.passed ? ["passed", "good"] : ["failed", "bad"]);
    case "attempts":
      return label("Attempts", `${formatTokens(row.usage.input)} tokens in`);
    case "rewind":
      return label("Rewind", `to before turn ${row.target}`);
    default: {
      const name = { undo: "Undo", redo: "Redo", change: "Changes" }[row.kind];
      const paths = row.changes.files.map(({ path }) => path).join(", ");
      return label(name, `turn ${row.target}: ${paths || "no files"}`, row.left.length > 0 && ["conflict", "bad"]);
    }
  }
}

/** A title such as "read a.ts" would repeat the name beside it. */
function withoutVerb({ name, title }: Call): string | undefined {
  return title?.replace(/^(\w+):? /, (lead, verb) => (name !== "bash" && name.split("_").includes(verb) ? "" : lead));
}

function callBadges({ status, exitCode, approvals, changes, subagent }: Call): (Badge | false)[] {
  const files = changes.files.length;
  const failure = exitCode ? `exit ${exitCode}` : (status ?? "no result");
  return [
    subagent !== undefined && ["subagent", "plain"],
    approvals.some(({ decision }) => decision !== "deny") && ["approved", "warn"],
    files > 0 && [plural(files, "file"), "good"],
    failure !== "ok" && [failure, "bad"],
  ];
}
