import {
  NONE,
  type PageMessage,
  type Request,
  type Row,
  type RowContent,
  type Span,
  type Step,
  type Timeline,
} from "../timeline.ts";

export type RowNode<Kind = RowContent> = Row<Kind> & { index: number; depth: number; children: RowNode[] };

/** When these overlap, the time goes to the first. */
export const TIME_KINDS = [
  { kind: "wait", name: "waiting" },
  { kind: "model", name: "model" },
  { kind: "tool", name: "tools" },
  { kind: "other", name: "other" },
] as const;

export const USE_OF = { person: "user", agent: "user", model: "replies", tool: "results" } as const;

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
  history({ history, length }: Request): number[] {
    return this.timeline.histories[history]?.slice(0, length) ?? [];
  }
}

/** The rows and all that is under them, as listed. */
export function withDescendants(rows: readonly RowNode[], isOpen: (row: RowNode) => boolean = () => true): RowNode[] {
  return rows.flatMap((row) => (isOpen(row) ? [row, ...withDescendants(row.children, isOpen)] : [row]));
}

/** The time of some rows and all that is under them. Every view takes its times from this, so that they agree. */
export function spansIn(rows: readonly RowNode[]): Span[] {
  return withoutOverlaps(withDescendants(rows).flatMap(({ spans }) => spans));
}

/** The same time with no overlaps, so that it adds up to no more than the clock did. */
export function withoutOverlaps(spans: readonly Span[]): Span[] {
  const edges = spans.flatMap(({ kind, start, end }) => [
    { kind, at: start, change: 1 },
    { kind, at: end, change: -1 },
  ]);
  const running = { model: 0, tool: 0, wait: 0, other: 0 };
  const flat: Span[] = [];
  let start = 0;
  for (const { kind, at, change } of edges.sort((a, b) => a.at - b.at)) {
    const owner = TIME_KINDS.find((one) => running[one.kind] > 0)?.kind;
    if (owner && at > start) flat.push({ kind: owner, start, end: at });
    running[kind] += change;
    start = at;
  }
  return flat;
}

export function totalOf(spans: readonly Span[], kind?: Span["kind"]): number {
  return spans.reduce((sum, span) => sum + (!kind || span.kind === kind ? span.end - span.start : 0), 0);
}
