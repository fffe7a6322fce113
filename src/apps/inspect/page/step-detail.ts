import { formatShare, formatTokens } from "../../../util/figures.ts";
import { plural } from "../../../util/words.ts";
import type { Request, Step } from "../story/story.ts";
import { callout, fold, heading, messageBody, messageFold, part, preambleFolds } from "./blocks.ts";
import { type Book, type Listed, within } from "./book.ts";
import { button, type Child, el } from "./dom.ts";
import { durationOf, labelOf } from "./labels.ts";
import { sizeOf } from "./plots.ts";
import { costText, tile } from "./summary.ts";
import { extentOf, track } from "./time.ts";

/** Only the last few new messages start open, and not the model's own, so that the answer stays near. */
const OPEN_MESSAGES = 3;
const MOST_LANES = 40;

export function stepDetail(book: Book, step: Listed<Step>): Child {
  const { usage, request } = step;
  const previous = book.rows[step.previous ?? -1];
  const before = previous?.kind === "step" ? previous : undefined;
  const sent = book.history(request.link);
  const earlier = before ? book.history(before.request.link) : [];
  const differs = sent.findIndex((id, at) => id !== earlier[at]);
  const fresh = differs < 0 ? [] : sent.slice(differs);
  const dropped = earlier.length - (sent.length - fresh.length);
  const note = `${plural(fresh.length, "message")}${dropped > 0 ? `, in place of ${dropped}` : ""}`;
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
    part(
      "New in this request",
      note,
      el(
        "div",
        "fresh",
        fresh.map((id, at) =>
          messageFold(book, id, at >= fresh.length - OPEN_MESSAGES && book.message(id).from !== "model"),
        ),
      ),
    ),
    part("Answer", "", el("div", "answer", messageBody(book, step.reply))),
    step.children.length > 0 && part("Time", "", lanesOf(book, step)),
    requestPart(book, "Whole request", request),
  ];
}

export function requestPart(book: Book, title: string, request: Request): HTMLElement {
  const preamble = book.story.preambles[request.preamble];
  const sent = book.history(request.link);
  return part(
    title,
    preamble ? `to ${preamble.model}` : "",
    preamble && preambleFolds(book, preamble, false),
    fold("messages", heading(plural(sent.length, "message"), "oldest first"), false, () =>
      sent.map((id) => messageFold(book, id, false)),
    ),
  );
}

/** The step and its calls on a scale of their own. */
function lanesOf(book: Book, step: Listed): Child {
  const extent = extentOf(step);
  const rows = within([step]).filter(({ spans }) => spans.length > 0);
  const lanes = rows.slice(0, MOST_LANES).map((row) => {
    const { name, text } = labelOf(book, row);
    const lane = button(
      { class: `row is-${row.kind}` },
      () => book.pick(row),
      el("span", "label", el("span", "name", name), el("span", "words", row.kind === "step" ? "model" : text)),
      el("span", "track", track(row, extent)),
      el("span", "took", durationOf(row)),
    );
    lane.style.setProperty("--depth", `${row.depth - step.depth}`);
    return lane;
  });
  return [
    lanes,
    rows.length > MOST_LANES && el("div", "caption", `${rows.length - MOST_LANES} more are in the timeline.`),
  ];
}
