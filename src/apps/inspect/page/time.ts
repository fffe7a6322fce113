import type { Span } from "../story/story.ts";
import { type Listed, spansIn } from "./book.ts";
import { box, drawing } from "./dom.ts";

export type Extent = { start: number; end: number };

/** When these overlap, the time goes to the first. A subagent's time is that of its own steps and calls. */
const PRECEDENCE = ["wait", "model", "tool"] as const;
export const TIME_KINDS = [
  ["model", "Model"],
  ["tool", "Tools"],
  ["wait", "Waiting for approval"],
] as const;

const WIDTH = 1000;
/** A call of a millisecond still has to show. */
const THINNEST = 8;

export function extentOf(row: Listed): Extent {
  const spans = spansIn([row]);
  const start = row.kind === "turn" ? row.at : (spans[0]?.start ?? row.at);
  const ended = row.kind === "turn" ? row.ending?.at : undefined;
  return { start, end: spans.reduce((latest, { end }) => Math.max(latest, end), ended ?? start) };
}

/** The same time with no overlaps, so that it adds up to no more than the clock did. */
export function flattened(spans: readonly Span[]): Span[] {
  const edges = spans.flatMap(({ kind, start, end }) => [
    { kind, at: start, change: 1 },
    { kind, at: end, change: -1 },
  ]);
  const running = { model: 0, tool: 0, wait: 0, subagent: 0 };
  const flat: Span[] = [];
  let start = 0;
  for (const { kind, at, change } of edges.sort((a, b) => a.at - b.at)) {
    const owner = PRECEDENCE.find((one) => running[one] > 0);
    if (owner && at > start) flat.push({ kind: owner, start, end: at });
    running[kind] += change;
    start = at;
  }
  return flat;
}

export function totalOf(spans: readonly Span[], kind?: Span["kind"]): number {
  return spans.reduce((sum, span) => sum + (!kind || span.kind === kind ? span.end - span.start : 0), 0);
}

/** A row's bars, on a scale that runs over `extent`. A turn's are all of its rows', flattened. */
export function track(row: Listed, extent: Extent): SVGElement {
  const isTurn = row.kind === "turn";
  const spans = isTurn ? flattened(spansIn([row])) : row.spans;
  const scale = WIDTH / Math.max(1, extent.end - extent.start);
  const bar = ({ start, end }: Span): string => {
    const width = Math.max((end - start) * scale, isTurn ? 0 : THINNEST);
    return box(Math.min((start - extent.start) * scale, WIDTH - width), 0, width, 1);
  };
  const layers = (["subagent", "wait", "model", "tool"] as const)
    .map((kind): [string, string] => [kind, spans.map((span) => (span.kind === kind ? bar(span) : "")).join("")])
    .filter(([, path]) => path);
  return drawing(WIDTH, 1, layers);
}
