import type { Call, Link, Paths, Row, Said, Span, Step, Story } from "../story/story.ts";

export type Listed<Kind = Row> = Kind & Paths & { index: number; depth: number; children: Listed[] };

/** The story, with its references followed, and the row that is picked. */
export class Book {
  readonly story: Story;
  readonly rows: readonly Listed[];
  readonly steps: readonly Listed<Step>[];
  readonly roots: Listed[] = [];
  picked: Listed | undefined;
  readonly #listeners: ((row: Listed) => void)[] = [];

  constructor(story: Story) {
    this.story = story;
    this.rows = story.rows.map((row, index) => ({ ...row, index, depth: 0, children: [] }));
    this.steps = this.rows.filter((row) => row.kind === "step");
    for (const row of this.rows) {
      const parent = this.parentOf(row);
      row.depth = parent ? parent.depth + 1 : 0;
      (parent?.children ?? this.roots).push(row);
    }
  }

  pick(row: Listed | undefined): void {
    if (!row) return;
    this.picked = row;
    for (const listener of this.#listeners) listener(row);
  }

  onPick(listener: (row: Listed) => void): void {
    this.#listeners.push(listener);
  }

  parentOf(row: Listed): Listed | undefined {
    return this.rows[row.parent ?? -1];
  }

  /** The row and those that it is under, nearest first. */
  lineOf(row: Listed): Listed[] {
    const parent = this.parentOf(row);
    return parent ? [row, ...this.lineOf(parent)] : [row];
  }

  text(id: number | undefined): string {
    return this.story.texts[id ?? -1] ?? "";
  }

  message(id: number | undefined): Said {
    return this.story.messages[id ?? -1] ?? { from: "agent", pieces: [], tokens: 0 };
  }

  /** A message's text, or its parts of other types. */
  wordsOf(id: number | undefined, types: readonly string[] = ["text"]): string {
    return this.message(id)
      .pieces.flatMap((piece) => ("text" in piece && types.includes(piece.type) ? [this.text(piece.text)] : []))
      .join("\n");
  }

  /** The messages of a request, oldest first. */
  history(last: number): number[] {
    const messages: number[] = [];
    for (let link: Link | undefined = this.story.links[last]; link; link = this.story.links[link[0]]) {
      messages.push(link[1]);
    }
    return messages.reverse();
  }

  /** A call's arguments as a person would read them. Undefined if they are not a JSON object. */
  argumentsOf(call: Call): [name: string, value: string][] | undefined {
    try {
      const input: unknown = JSON.parse(this.text(call.input));
      if (typeof input !== "object" || input === null) return undefined;
      return Object.entries(input).map(([name, value]) => [
        name,
        typeof value === "string" ? value : JSON.stringify(value, null, 2),
      ]);
    } catch {
      return undefined;
    }
  }
}

/** The rows and all that is under them, as listed. */
export function within(rows: readonly Listed[], isOpen: (row: Listed) => boolean = () => true): Listed[] {
  return rows.flatMap((row) => (isOpen(row) ? [row, ...within(row.children, isOpen)] : [row]));
}

export function spansIn(rows: readonly Listed[]): Span[] {
  return within(rows).flatMap(({ spans }) => spans);
}
