import type { Choice } from "../../kernel/extension.ts";
import { hideKeys } from "../../util/key-shapes.ts";
import { holdsWords } from "../../util/words.ts";
import type { PickOptions } from "../commands/ui.ts";
import { Draft } from "./editor/draft.ts";
import { viewDraft } from "./editor/draft-view.ts";
import { Menu, VERTICAL } from "./menu.ts";
import { type Input, keyOf } from "./screen/keyboard.ts";
import { paragraph } from "./screen/layout.ts";
import type { Frame } from "./screen/screen.ts";
import { bold, cyan, dim, yellow } from "./screen/style.ts";

/** With a caret, a dialog takes the prompt's place. Without, the prompt stays live beneath it. */
type DialogFrame = Pick<Frame, "rows"> & Partial<Frame>;

/** What stands under a dialog's title. */
export interface Form<T> {
  /** Takes the place of the line that says what Enter and Esc do. */
  keys?: string;
  /** What Enter would answer now. */
  chosen(): { value: T } | undefined;
  /** Gets every input but the Enter that answers and the keys that back out. False if it is for the draft. */
  handle(input: Input, answer: () => void): boolean;
  closed?(): void;
  /** How to answer, while nothing is chosen. */
  hint?(): string;
  /** Whether the key is the draft's, even if it would back out. */
  passes?(key: string): boolean;
  view(width: number, height: number): DialogFrame;
}

type Dialog = { title: string; form: Form<unknown>; close(answered: boolean): void };

const LIST_MOVES: typeof VERTICAL = { ...VERTICAL, "ctrl+r": 1, tab: 1 };
const LISTED = 10;
const FIELD_ROWS = 4;

/** Shows one dialog at a time, in the order that they were opened. */
export class Dialogs {
  readonly #open = new Set<Dialog>();
  readonly #changed: () => void;

  constructor(changed: () => void) {
    this.#changed = changed;
  }

  get isOpen(): boolean {
    return this.#open.size > 0;
  }

  /** Undefined if the user backs out, or the signal withdraws it. */
  async show<T>(title: string, form: Form<T>, signal?: AbortSignal): Promise<T | undefined> {
    if (signal?.aborted) return undefined;
    return new Promise((resolve) => {
      const withdraw = (): void => close(false);
      const close = (answered: boolean): void => {
        signal?.removeEventListener("abort", withdraw);
        this.#open.delete(dialog);
        form.closed?.();
        this.#changed();
        resolve(answered ? form.chosen()?.value : undefined);
      };
      const dialog = { title, form, close };
      signal?.addEventListener("abort", withdraw);
      this.#open.add(dialog);
      this.#changed();
    });
  }

  /** False if the input is for the draft. */
  handle(input: Input): boolean {
    const [dialog] = this.#open;
    const key = keyOf(input);
    if (!dialog || dialog.form.passes?.(key)) return false;
    if (key === "escape" || key === "ctrl+c") dialog.close(false);
    else if (key === "enter" && dialog.form.chosen()) dialog.close(true);
    else return dialog.form.handle(input, () => dialog.close(true));
    return true;
  }

  view(width: number, height: number): DialogFrame | undefined {
    const [dialog] = this.#open;
    if (!dialog) return undefined;
    const { rows, caret } = dialog.form.view(width, Math.max(2, height - 3));
    const head = paragraph(dialog.title, width, bold, (caret ? cyan : yellow)("? "));
    const keys = `  ${dialog.form.chosen() ? "Enter confirms" : (dialog.form.hint?.() ?? "Type to search")} · Esc cancels`;
    return {
      rows: [...head, ...rows, dim(dialog.form.keys ?? keys)],
      caret: caret && { ...caret, row: head.length + caret.row },
    };
  }
}

/** A list that the user asked for, so Enter takes the first choice at once. */
export function picker<T>(choices: readonly Choice<T>[], { search, other, selected }: PickOptions<T>): Form<T> {
  const query = new Draft();
  let menu = new Menu(choices, selected);

  function found(typed: string): Choice<T>[] {
    const matching = choices.filter(({ label, detail = "" }) => holdsWords(`${label} ${detail}`, typed));
    const added = choices.some(({ label }) => label === typed) ? undefined : other?.(typed);
    return added ? [...matching, added] : matching;
  }

  function narrow(input: Input): void {
    // A paste that finds nothing may be a key that came one question early, and must not be shown.
    if (input.type === "paste" && found((query.value + input.text).trim()).length === 0) return;
    query.handle(input);
    menu = new Menu(found(query.value.trim()));
  }

  return {
    chosen: () => menu.selected,
    handle(input) {
      const by = LIST_MOVES[keyOf(input)];
      if (by) menu.move(by);
      else if (search) narrow(input);
      return true;
    },
    view(width, height) {
      const list = menu.selected ? menu.rows(width, Math.min(LISTED, height)) : [dim("  Nothing matches")];
      if (!search) return { rows: list, caret: { row: menu.index ?? 0, column: 0 } };
      const { rows, caret } = viewDraft(hideKeys(query.text), query.caret, "  ", width, 1);
      return { rows: [...(query.text ? rows : [dim("  Type to search")]), ...list], caret };
    },
  };
}

/** Asks for some text. It has a draft of its own, so nothing typed here reaches the prompt or its history. */
export function textField(secret = false): Form<string> {
  const draft = new Draft();
  const shown = (): string => (secret ? "•".repeat(draft.text.length) : hideKeys(draft.text));
  return {
    chosen: () => ({ value: draft.value.trim() }),
    handle(input) {
      draft.handle(input);
      return true;
    },
    view: (width) => viewDraft(shown(), draft.caret, "  ", width, FIELD_ROWS),
  };
}
