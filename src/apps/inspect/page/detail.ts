import type { AttemptSummary } from "../../../kernel/outcome.ts";
import { formatElapsed, formatShare, formatTokens } from "../../../util/figures.ts";
import { plural } from "../../../util/words.ts";
import { type Call, NONE, type Request, type Step, setupOf, type Turn } from "../timeline.ts";
import {
  callout,
  caption,
  changesPart,
  costText,
  fold,
  heading,
  messageBody,
  messageFold,
  part,
  setupFolds,
  summary,
  textBlock,
  tile,
} from "./blocks.ts";
import { sizeOf } from "./chart.ts";
import { button, type Child, el, fill } from "./dom.ts";
import { argumentsOf, extentOf, type PageModel, type RowNode, totalOf, withDescendants } from "./model.ts";
import { badge, durationOf, labelOf, rowCells } from "./rows.ts";

const DECISIONS = { once: "Approved once", always: "Approved always", deny: "Denied" } as const;
/** Only the last few new messages start open, and not the model's own, so that the answer stays near. */
const OPEN_MESSAGES = 3;
const MOST_LANES = 40;

/** All that is known of the picked row. */
export function detail(page: PageModel): HTMLElement {
  const pane = el("section", { class: "card detail", tabindex: 0, "aria-label": "Details" });
  page.onPick((row) => {
    const { name, badges } = labelOf(page, row);
    const above = page.withAncestors(row).slice(1).reverse();
    const where = [above.map((one) => labelOf(page, one).name).join(" › "), new Date(row.at).toLocaleString()];
    const hadFocus = pane.contains(document.activeElement);
    fill(
      pane,
      el("header", "", el("h2", "", name), badges.map(badge), el("span", "readout", where.filter(Boolean).join(" · "))),
      el("div", "content", contentOf(page, row)),
    );
    pane.scrollTop = 0;
    if (hadFocus) pane.focus({ preventScroll: true });
  });
  return pane;
}

function contentOf(page: PageModel, row: RowNode): Child {
  switch (row.kind) {
    case "turn":
      return turnDetail(page, row);
    case "step":
      return stepDetail(page, row);
    case "call":
      return callDetail(page, row);
    case "message":
      return messageBody(page, row.message);
    case "setup": {
      const window = `has a window of ${formatTokens(row.contextWindow)} tokens. From here on, each request starts with this.`;
      return [callout("plain", row.model, window), setupFolds(row, true)];
    }
    case "partial":
      return [callout("warn", "Interrupted.", "This was never sent to a model."), textBlock(row.text, "prose")];
    case "compaction": {
      const sizes = `From ${formatTokens(row.tokensBefore)} to ${formatTokens(row.tokensAfter)} tokens.`;
      const notes = [
        row.masks > 0 && `${plural(row.masks, "old output")} shortened.`,
        row.usage &&
          `The summary took ${formatTokens(row.usage.input)} tokens in; cost ${costText(row.costUsd ?? null)}.`,
        "The next step shows the history that it left.",
      ];
      return [
        callout("plain", sizes, notes.filter(Boolean).join(" ")),
        row.summary !== undefined && part("Summary", "", textBlock(row.summary, "prose")),
      ];
    }
    case "check":
      return [
        row.failedBefore && callout("warn", "It failed before this turn too."),
        part("Command", `round ${row.round}, ${durationOf(row)}`, textBlock(row.command)),
        part("Output", "", textBlock(row.output)),
      ];
    case "attempts": {
      const turn = page.parentOf(row);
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
      return [row.left.map((path) => callout("bad", "Left because of a conflict:", path)), changesPart(row.changes)];
  }
}

function turnDetail(page: PageModel, turn: RowNode<Turn>): Child {
  const { error, verification, changedFiles = [] } = turn.ending ?? {};
  const answer = turn.children.findLast((row) => row.kind === "step");
  const words = page.textOf(answer?.reply);
  const prompt = turn.children
    .filter((row) => row.kind === "message")
    .find(({ message }) => page.message(message).from === "person");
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
    part("Prompt", "", prompt ? messageBody(page, prompt.message) : textBlock(turn.title, "prose")),
    words && part("Last answer", "", textBlock(words, "prose")),
    changedFiles.length > 0 && part("Changed files", "", textBlock(changedFiles.join("\n"))),
    turn.last && requestPart(page, "Request that was due next", turn.last),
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

function callDetail(page: PageModel, call: RowNode<Call>): Child {
  const { files, gaps } = call.changes;
  const fields = argumentsOf(call);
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
    files.length + gaps.length > 0 && changesPart(call.changes),
    part(
      "Input",
      call.title ?? "",
      fields?.map(([name, value]) => [caption(name), textBlock(value)]) ?? textBlock(call.input),
    ),
    call.result !== undefined && part("Result", times.filter(Boolean).join(", "), messageBody(page, call.result)),
  ];
}

function stepDetail(page: PageModel, step: RowNode<Step>): Child {
  const { usage, request } = step;
  const previous = page.rows[step.previous ?? NONE];
  const sent = page.history(request.link);
  const earlier = previous?.kind === "step" ? page.history(previous.request.link) : [];
  const differs = sent.findIndex((id, at) => id !== earlier[at]);
  const fresh = differs < 0 ? [] : sent.slice(differs);
  const dropped = earlier.length - (sent.length - fresh.length);
  const note = `${plural(fresh.length, "message")}${dropped > 0 ? `, in place of ${dropped}` : ""}`;
  const folds = fresh.map((id, at) =>
    messageFold(page, id, at >= fresh.length - OPEN_MESSAGES && page.message(id).from !== "model"),
  );
  return [
    el(
      "dl",
      "tiles",
      tile("Sent", formatTokens(usage.input || sizeOf(step)), usage.input ? "tokens" : "tokens, estimated"),
      tile(
        "Cached",
        formatShare(usage.cached, usage.input),
        `${formatTokens(usage.cached)} read`,
        usage.cacheWrite > 0 && `, ${formatTokens(usage.cacheWrite)} written`,
      ),
      tile("Answered", formatTokens(usage.output), `tokens in ${durationOf(step)}`),
      tile("Cost", costText(step.costUsd)),
    ),
    step.miss && callout("warn", "Cache miss.", step.miss),
    part("New in this request", note, el("div", "fresh", folds)),
    part("Answer", "", el("div", "answer", messageBody(page, step.reply))),
    step.children.length > 0 && part("Time", "", lanesOf(page, step)),
    requestPart(page, "Whole request", request),
  ];
}

function requestPart(page: PageModel, title: string, request: Request): HTMLElement {
  const setup = setupOf(page.timeline, request);
  const sent = page.history(request.link);
  return part(
    title,
    setup ? `to ${setup.model}` : "",
    setup && setupFolds(setup, false),
    fold("messages", heading(plural(sent.length, "message"), "oldest first"), false, () =>
      sent.map((id) => messageFold(page, id, false)),
    ),
  );
}

/** The step and its calls on a scale of their own. */
function lanesOf(page: PageModel, step: RowNode): Child {
  const extent = extentOf(step);
  const rows = withDescendants([step]).filter(({ spans }) => spans.length > 0);
  const lanes = rows.slice(0, MOST_LANES).map((row) => {
    const { name, text } = labelOf(page, row);
    const label = [el("span", "name", name), el("span", "words", row.kind === "step" ? "model" : text)];
    const lane = button({ class: `row is-${row.kind}` }, () => page.pick(row), rowCells(row, extent, label));
    lane.style.setProperty("--depth", `${row.depth - step.depth}`);
    return lane;
  });
  return [lanes, rows.length > MOST_LANES && caption(`${rows.length - MOST_LANES} more are in the timeline.`)];
}
