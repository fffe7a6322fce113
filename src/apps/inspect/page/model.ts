import { parseJson } from "../../../util/json.ts";
import {
  type Call,
  NONE,
  type PageMessage,
  type Row,
  type RowContent,
  type Span,
  type Step,
  type Timeline,
} from "../timeline.ts";

export type RowNode<Kind = RowContent> = Row<Kind> & { index: number; depth: number; children: RowNode[] };
export type Extent = { start: number; end: number };

/** When these overlap, the time goes to the first. A subagent's time is that of its own steps and calls. */
const PRECEDENCE = ["wait", "model", "tool"] as const;

/** The timeline as a tree, and the row that is picked. */
export class PageModel {
  readonly timeline: Timeline;
  readonly rows: readonly RowNode[];
  readonly steps: readonly RowNode<Step>[];
  readonly roots: RowNode[] = [];
  picked: RowNode | undefined;
  readonly #listeners: ((row: RowNode) => void)[] = [];

  constructor(timeline: Timeline) {
    this.timeline = timeline;
    this.rows = timeline.rows.map((row, index) => ({ ...row, index, depth: 0, children: [] }));
    this.steps = this.rows.filter((row) => row.kind === "step");
    for (const row of this.rows) {
      const parent = this.parentOf(row);
      row.depth = parent ? parent.depth + 1 : 0;
      (parent?.children ?? this.roots).push(row);
    }
  }

  pick(row: RowNode | undefined): void {
    if (!row) return;
    this.picked = row;
    for (const listener of this.#listeners) listener(row);
  }

  onPick(listener: (row: RowNode) => void): void {
    this.#listeners.push(listener);
  }

  parentOf(row: RowNode): RowNode | undefined {
    return this.rows[row.parent ?? NONE];
  }

  /** The row and those that it is under, nearest first. */
  withAncestors(row: RowNode): RowNode[] {
    const parent = this.parentOf(row);
    return parent ? [row, ...this.withAncestors(parent)] : [row];
  }

  message(id: number | undefined): PageMessage {
    return this.timeline.messages[id ?? NONE] ?? { from: "agent", parts: [], tokens: 0 };
  }

  /** A message's text, or its parts of other types. */
  textOf(id: number | undefined, types: readonly string[] = ["text"]): string {
    return this.message(id)
      .parts.flatMap((part) => ("text" in part && types.includes(part.type) ? [part.text] : []))
      .join("\n");
  }

  /** The messages of a request, oldest first. */
  history(last: number): number[] {
    const messages: number[] = [];
    for (let link = this.timeline.links[last]; link; link = this.timeline.links[link[0]]) {
      messages.push(link[1]);
    }
    return messages.reverse();
  }
}

/** A call's arguments as a person would read them. Undefined if they are not a JSON object. */
export function argumentsOf(call: Call): [name: string, value: string][] | undefined {
  const input = parseJson(call.input);
  if (typeof input !== "object" || input === null) return undefined;
  const shown = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
  return Object.entries(input).map(([name, value]) => [name, shown(value)]);
}

/** The rows and all that is under them, as listed. */
export function withDescendants(rows: readonly RowNode[], isOpen: (row: RowNode) => boolean = () => true): RowNode[] {
  return rows.flatMap((row) => (isOpen(row) ? [row, ...withDescendants(row.children, isOpen)] : [row]));
}

export function spansIn(rows: readonly RowNode[]): Span[] {
  return withDescendants(rows).flatMap(({ spans }) => spans);
}

export function extentOf(row: RowNode): Extent {
  const spans = spansIn([row]);
  const start = row.kind === "turn" ? row.at : (spans[0]?.start ?? row.at);
  const ended = row.kind === "turn" ? row.ending?.at : undefined;
  return { start, end: spans.reduce((latest, { end }) => Math.max(latest, end), ended ?? start) };
}

/** The same time with no overlaps, so that it adds up to no more than the clock did. */
export function withoutOverlaps(spans: readonly Span[]): Span[] {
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
