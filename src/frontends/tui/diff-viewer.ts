import { hunksOf } from "../../host/diff.ts";
import type { ExplainedDiff, FileDiff } from "../../kernel/change.ts";
import type { Ui } from "../../kernel/extension.ts";
import { messageOf } from "../../util/errors.ts";
import { oneLine } from "../../util/escape.ts";
import { plural } from "../../util/words.ts";
import type { Dialogs, Form } from "./dialogs.ts";
import { type Input, keyOf } from "./screen/keyboard.ts";
import { dotted, paragraph, shown, widthOf, wrap } from "./screen/layout.ts";
import type { Frame, Screen } from "./screen/screen.ts";
import { bold, dim, red, yellow } from "./screen/style.ts";
import { viewDiff } from "./transcript/output.ts";

const GUTTER = " ".repeat(10);

type TakeBack = Parameters<NonNullable<Ui["browseDiff"]>>[1];
/** `text` is empty for a change with no lines. `of` is how many hunks its file has. */
type Hunk = { file: ExplainedDiff; text: string; number: number; of: number; isTakenBack?: boolean };

/** Steps through a diff a hunk at a time. It resolves once it is closed, and what was taken back has been written. */
export async function browseDiff(
  { dialogs, screen, ui }: { dialogs: Dialogs; screen: Screen; ui: Ui },
  files: readonly FileDiff[],
  takeBack: TakeBack,
  signal: AbortSignal,
): Promise<void> {
  const viewer = new DiffViewer(files, takeBack, () => screen.refresh());
  const title = `Changes to ${plural(files.length, "file")}`;
  const printsAll = await dialogs.show(title, viewer, AbortSignal.any([signal, viewer.left.signal]));
  await viewer.writing;
  if (printsAll) ui.showDiff(files);
  const gone = viewer.hunks.filter(({ isTakenBack }) => isTakenBack);
  const names = [...new Set(gone.map(({ file }) => file.path))].join(", ");
  if (gone.length > 0) ui.say(`Took back ${plural(gone.length, "hunk")} in ${names}. /redo reverses that.`);
}

/** What does not fit goes on to the right of the line numbers. */
function folded(row: string, width: number): string[] {
  return wrap(row, width - GUTTER.length, "").map((part, at) => (at === 0 ? part : GUTTER + part));
}

class DiffViewer implements Form<true> {
  readonly keys = "  ↑↓ hunks · ←→ files · x takes it back · Enter prints all · Esc closes";
  readonly hunks: readonly Hunk[];
  /** The user has begun to type something else. */
  readonly left = new AbortController();
  writing: Promise<void> = Promise.resolve();
  readonly #files: readonly FileDiff[];
  readonly #takeBack: TakeBack;
  readonly #redraw: () => void;
  #at = 0;
  #top = 0;
  /** As last drawn: the hunk's rows, and how many fit. */
  #page = { hunk: undefined as Hunk | undefined, width: 0, rows: [] as string[], counts: "", room: 1 };
  #problem = "";

  constructor(files: readonly FileDiff[], takeBack: TakeBack, redraw: () => void) {
    [this.#files, this.#takeBack, this.#redraw] = [files, takeBack, redraw];
    this.hunks = files.flatMap((file) => {
      const texts = hunksOf(file.patch);
      return (texts.length > 0 ? texts : [""]).map((text, at, all) => ({ file, text, number: at + 1, of: all.length }));
    });
  }

  chosen(): { value: true } {
    return { value: true };
  }

  handle(input: Input): boolean {
    const key = input.type === "text" ? input.text : keyOf(input);
    const hunk = this.hunks[this.#at];
    const { rows, room } = this.#page;
    const isText = input.type !== "key";
    this.#problem = "";
    if (!hunk || (isText && key !== "x")) {
      this.left.abort();
      return false;
    }
    const [down, up] = [/^(down|pageDown)$/.test(key), /^(up|pageUp)$/.test(key)];
    if (key === "x") this.writing = this.writing.then(() => this.#take(hunk));
    else if (down && this.#top + room < rows.length) this.#top = Math.min(this.#top + room, rows.length - room);
    else if (up && this.#top > 0) this.#top = Math.max(0, this.#top - room);
    else if (down || up) this.#goTo(this.#at + (down ? 1 : -1));
    else if (key === "right") this.#goTo(this.#at - hunk.number + hunk.of + 1);
    else if (key === "left") this.#goTo(this.#at - hunk.number - (this.hunks[this.#at - hunk.number]?.of ?? 0) + 1);
    return true;
  }

  view(width: number, height: number): Frame {
    const hunk = this.hunks[this.#at];
    if (!hunk) return { rows: [], caret: { row: 0, column: 0 } };
    if (this.#page.hunk !== hunk || this.#page.width !== width) {
      const { rows, counts } = viewDiff(hunk.text, shown);
      const wrapped = rows.flatMap((row) => (widthOf(row) > width ? folded(row, width) : row));
      const why = paragraph(`No diff: ${hunk.file.omitted ?? "it is a folder"}.`, width, dim);
      this.#page = { hunk, width, counts, room: 1, rows: hunk.text ? wrapped : why };
    }
    const { file, number, of, isTakenBack } = hunk;
    const { rows, counts } = this.#page;
    const room = Math.max(1, height - 2);
    this.#page.room = room;
    const below = rows.length - this.#top - room;
    const place = dotted([
      dim(`file ${this.#files.indexOf(file) + 1} of ${this.#files.length}`),
      dim(`hunk ${number} of ${of}`),
      below > 0 && yellow(`${plural(below, "more row")} ↓`),
      isTakenBack && yellow("taken back"),
    ]);
    const heading = dotted([bold(oneLine(file.path, 1000)), dim(file.change), counts]);
    const last = this.#problem ? red(oneLine(this.#problem, 1000)) : place;
    return {
      rows: [`  ${heading}`, ...rows.slice(this.#top, this.#top + room), `  ${last}`],
      caret: { row: 0, column: 0 },
    };
  }

  #goTo(at: number): void {
    if (this.hunks[at]) [this.#at, this.#top] = [at, 0];
  }

  /** It stays on the hunk, so that a key which repeats takes back nothing unseen. */
  async #take(hunk: Hunk): Promise<void> {
    try {
      if (!hunk.isTakenBack) await this.#takeBack(hunk.file, hunk.of > 1 ? hunk.text : undefined);
      hunk.isTakenBack = true;
    } catch (error) {
      this.#problem = messageOf(error);
    }
    this.#redraw();
  }
}
