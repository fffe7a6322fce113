import { oneLine } from "../../../util/escape.ts";
import { formatElapsed, formatTokens } from "../../../util/figures.ts";
import { plural } from "../../../util/words.ts";
import type { Call, Said } from "../story/story.ts";
import type { Book, Listed } from "./book.ts";
import { el } from "./dom.ts";
import { extentOf, totalOf } from "./time.ts";

const WIDTH = 160;

export type Badge = readonly [text: string, tone: "good" | "bad" | "warn" | "plain"];
export type Label = { name: string; text: string; badges: Badge[] };

export const SPEAKERS: Readonly<Record<Said["from"], string>> = {
  person: "Prompt",
  agent: "Note",
  model: "Reply",
  tool: "Result",
};

export function badge([text, tone]: Badge): HTMLElement {
  return el("span", `badge ${tone}`, text);
}

export function durationOf(row: Listed): string {
  if (row.kind !== "turn") return row.spans.length > 0 ? formatElapsed(totalOf(row.spans)) : "";
  const { start, end } = extentOf(row);
  return formatElapsed(end - start);
}

/** A row in one line. */
export function labelOf(book: Book, row: Listed): Label {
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
      return label(`Turn ${row.number}`, book.text(row.title), ending, row.rewound && ["rewound", "plain"]);
    }
    case "step": {
      const tools = new Set(row.children.flatMap((call) => (call.kind === "call" ? [call.name] : [])));
      const words = book.wordsOf(row.reply).trim() || (tools.size > 0 ? `calls ${[...tools].join(", ")}` : "");
      const stop: Badge | false = row.stop !== "end" && [row.stop === "length" ? "cut off" : "refused", "bad"];
      return label(`Step ${row.number}`, words, stop, row.miss !== undefined && ["cache miss", "warn"]);
    }
    case "call":
      return label(row.name, withoutVerb(row) ?? book.text(row.input), ...callBadges(row));
    case "message":
      return label(SPEAKERS[book.message(row.message).from], book.wordsOf(row.message));
    case "preamble": {
      const preamble = book.story.preambles[row.preamble];
      return label("Setup", `${preamble?.model}, ${plural(preamble?.tools.length ?? 0, "tool")}`);
    }
    case "partial":
      return label("Reply", book.text(row.text), ["interrupted", "warn"]);
    case "compaction": {
      const sizes = `${formatTokens(row.tokensBefore)} → ${formatTokens(row.tokensAfter)} tokens`;
      return label("Compaction", sizes, [row.method, "plain"]);
    }
    case "check":
      return label("Check", row.command, row.passed ? ["passed", "good"] : ["failed", "bad"]);
    case "attempts":
      return label("Attempts", `${formatTokens(row.spent.usage.input)} tokens in`);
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
  const files = changes?.files.length ?? 0;
  const failure = exitCode ? `exit ${exitCode}` : (status ?? "no result");
  return [
    subagent !== undefined && ["subagent", "plain"],
    approvals.some(({ decision }) => decision !== "deny") && ["approved", "warn"],
    files > 0 && [plural(files, "file"), "good"],
    failure !== "ok" && [failure, "bad"],
  ];
}
