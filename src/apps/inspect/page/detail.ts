import type { AttemptSummary } from "../../../kernel/outcome.ts";
import { formatElapsed, formatTokens } from "../../../util/figures.ts";
import { plural } from "../../../util/words.ts";
import type { Call, Turn } from "../story/story.ts";
import { callout, changesPart, messageBody, part, preambleFolds, textBlock } from "./blocks.ts";
import type { Book, Listed } from "./book.ts";
import { type Child, el, fill } from "./dom.ts";
import { badge, durationOf, labelOf } from "./labels.ts";
import { requestPart, stepDetail } from "./step-detail.ts";
import { costText, summary } from "./summary.ts";
import { totalOf } from "./time.ts";

const DECISIONS = { once: "Approved once", always: "Approved always", deny: "Denied" } as const;

/** All that is known of the picked row. */
export function detail(book: Book): HTMLElement {
  const pane = el("section", { class: "card detail", tabindex: 0, "aria-label": "Details" });
  book.onPick((row) => {
    const { name, badges } = labelOf(book, row);
    const above = book.lineOf(row).slice(1).reverse();
    const paths = [above.map((one) => labelOf(book, one).name).join(" › "), new Date(row.at).toLocaleString()];
    const hadFocus = pane.contains(document.activeElement);
    fill(
      pane,
      el("header", "", el("h2", "", name), badges.map(badge), el("span", "readout", paths.filter(Boolean).join(" · "))),
      el("div", "content", contentOf(book, row)),
    );
    pane.scrollTop = 0;
    if (hadFocus) pane.focus({ preventScroll: true });
  });
  return pane;
}

function contentOf(book: Book, row: Listed): Child {
  switch (row.kind) {
    case "turn":
      return turnDetail(book, row);
    case "step":
      return stepDetail(book, row);
    case "call":
      return callDetail(book, row);
    case "message":
      return messageBody(book, row.message);
    case "preamble": {
      const preamble = book.story.preambles[row.preamble];
      if (!preamble) return undefined;
      const window = `has a window of ${formatTokens(preamble.contextWindow)} tokens. From here on, each request starts with this.`;
      return [callout("plain", preamble.model, window), preambleFolds(book, preamble, true)];
    }
    case "partial":
      return [
        callout("warn", "Interrupted.", "This was never sent to a model."),
        textBlock(book.text(row.text), "prose"),
      ];
    case "compaction": {
      const sizes = `From ${formatTokens(row.tokensBefore)} to ${formatTokens(row.tokensAfter)} tokens.`;
      const notes = [
        row.masks > 0 && `${plural(row.masks, "old output")} shortened.`,
        row.spent &&
          `The summary took ${formatTokens(row.spent.usage.input)} tokens in; cost ${costText(row.spent.costUsd)}.`,
        "The next step shows the history that it left.",
      ];
      return [
        callout("plain", sizes, notes.filter(Boolean).join(" ")),
        row.summary !== undefined && part("Summary", "", textBlock(book.text(row.summary), "prose")),
      ];
    }
    case "check":
      return [
        row.failedBefore && callout("warn", "It failed before this turn too."),
        part("Command", `round ${row.round}, ${durationOf(row)}`, textBlock(row.command)),
        part("Output", "", textBlock(book.text(row.output))),
      ];
    case "attempts": {
      const turn = book.parentOf(row);
      const attempts = turn?.kind === "turn" ? turn.ending?.attempts : undefined;
      return [
        callout("plain", "Attempts keep no logs,", "so their steps cannot be shown."),
        attempts?.map(attemptLine),
      ];
    }
    case "rewind":
      return callout(
        "plain",
        `Back to before turn ${row.target}.`,
        "The model is no longer sent that turn or later ones.",
      );
    default:
      return [
        row.left.map((path) => callout("bad", "Left because of a conflict:", path)),
        changesPart(book, row.changes),
      ];
  }
}

function turnDetail(book: Book, turn: Listed<Turn>): Child {
  const { error, verification, changedFiles = [] } = turn.ending ?? {};
  const answer = turn.children.findLast((row) => row.kind === "step");
  const words = book.wordsOf(answer?.reply);
  const prompt = turn.children
    .filter((row) => row.kind === "message")
    .find(({ message }) => book.message(message).from === "person");
  return [
    summary([turn]),
    !turn.ending &&
      callout("warn", "Unfinished.", "It was still running when this page was written, or ZenCode was killed."),
    turn.rewound && callout("plain", "Rewound.", "Later requests leave this turn out."),
    error && callout("bad", "It stopped:", error),
    !!verification &&
      callout(
        verification.passed ? "good" : "bad",
        `The check ${verification.passed ? "passed" : "failed"}:`,
        verification.command,
      ),
    !!verification?.weakenedTests.length && callout("warn", "Weakened tests:", verification.weakenedTests.join(", ")),
    part("Prompt", "", prompt ? messageBody(book, prompt.message) : textBlock(book.text(turn.title), "prose")),
    words && part("Last answer", "", textBlock(words, "prose")),
    changedFiles.length > 0 && part("Changed files", "", textBlock(changedFiles.join("\n"))),
    turn.last && requestPart(book, "Request that was due next", turn.last),
  ];
}

function attemptLine({ model, status, applied, changedLines, ms, costUsd, error }: AttemptSummary): HTMLElement {
  const facts = [
    status,
    `${plural(changedLines, "line")} changed`,
    formatElapsed(ms),
    `cost ${costText(costUsd)}`,
    error,
  ];
  return callout(
    applied ? "good" : "plain",
    applied ? `${model}, applied:` : `${model}:`,
    facts.filter(Boolean).join(" · "),
  );
}

function callDetail(book: Book, call: Listed<Call>): Child {
  const fields = book.argumentsOf(call);
  const waited = totalOf(call.spans, "wait");
  const times = [
    call.spans.some(({ kind }) => kind !== "wait") && `ran for ${formatElapsed(totalOf(call.spans) - waited)}`,
    waited > 0 && `waited ${formatElapsed(waited)} for approval`,
  ];
  return [
    call.children.length > 0 && summary(call.children),
    call.approvals.map(({ decision, title, reason }) =>
      callout(
        decision === "deny" ? "bad" : "warn",
        `${DECISIONS[decision]}:`,
        reason ? `${title}. “${reason}”` : title,
      ),
    ),
    call.changes && changesPart(book, call.changes),
    part(
      "Input",
      call.title ?? "",
      fields?.map(([name, value]) => [el("div", "caption", name), textBlock(value)]) ??
        textBlock(book.text(call.input)),
    ),
    call.result !== undefined && part("Result", times.filter(Boolean).join(", "), messageBody(book, call.result)),
  ];
}
