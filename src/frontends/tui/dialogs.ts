import type { Choice } from "../../kernel/extension.ts";
import { hideKeys } from "../../util/key-shapes.ts";
import type { PickOptions } from "../commands/ui.ts";
import { Draft } from "./editor/draft.ts";
import { viewDraft } from "./editor/draft-view.ts";
import { Menu } from "./menu.ts";
import { type Input, keyOf } from "./screen/keyboard.ts";
import { paragraph } from "./screen/layout.ts";
import type { Frame } from "./screen/screen.ts";
import { bold, cyan, dim, yellow } from "./screen/style.ts";

/** Something that waits for the user's answer. */
interface Dialog {
  /** False if the input is for the draft. */
  handle(input: Input): boolean;
  /** With a caret, the dialog takes the prompt's place. Without, the prompt stays live beneath it. */
  view(width: number, height: number): Pick<Frame, "rows"> & Partial<Frame>;
}

/** Closes a dialog. Undefined means that the user backed out. */
type Answer<T> = (value: T | undefined) => void;

const MOVES: Readonly<Record<string, -1 | 1>> = { up: -1, "ctrl+p": -1, down: 1, "ctrl+n": 1, "ctrl+r": 1, tab: 1 };
const LISTED = 10;
const FIELD_ROWS = 4;

/** Shows one dialog at a time, in the order that they were opened. */
export class Dialogs {
  #open: Dialog[] = [];
  readonly #changed: () => void;

  constructor(changed: () => void) {
    this.#changed = changed;
  }

  get current(): Dialog | undefined {
    return this.#open[0];
  }

  show<T>(create: (answer: Answer<T>) => Dialog, signal?: AbortSignal): Promise<T | undefined> {
    if (signal?.aborted) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      const withdraw = (): void => answer(undefined);
      const answer: Answer<T> = (value) => {
        signal?.removeEventListener("abort", withdraw);
        this.#open = this.#open.filter((other) => other !== dialog);
        this.#changed();
        resolve(value);
      };
      const dialog = create(answer);
      signal?.addEventListener("abort", withdraw);
      this.#open.push(dialog);
      this.#changed();
    });
  }
}

function backsOut(input: Input): boolean {
  return keyOf(input) === "escape" || keyOf(input) === "ctrl+c";
}

/** A list that the user asked for, so Enter takes the first choice at once. */
export function picker<T>(
  title: string,
  choices: readonly Choice<T>[],
  options: PickOptions<T>,
  answer: Answer<T>,
): Dialog {
  const query = new Draft();
  const start = choices.findIndex(({ value }) => value === options.selected);
  let menu = new Menu(choices, Math.max(0, start));

  function narrow(): void {
    const typed = query.value.trim();
    const words = typed.toLowerCase().split(/\s+/);
    const matching = choices.filter(({ label, detail = "" }) => {
      const text = `${label} ${detail}`.toLowerCase();
      return words.every((word) => text.includes(word));
    });
    const other = choices.some(({ label }) => label === typed) ? undefined : options.other?.(typed);
    menu = new Menu(other ? [...matching, other] : matching, 0);
  }

  return {
    handle(input) {
      const by = MOVES[keyOf(input)];
      if (backsOut(input)) answer(undefined);
      else if (by) menu.move(by);
      else if (keyOf(input) === "enter" && menu.selected) answer(menu.selected.value);
      else if (options.search && query.handle(input)) narrow();
      return true;
    },
    view(width, height) {
      const head = paragraph(title, width, bold, cyan("? "));
      const list = menu.rows(width, Math.max(2, Math.min(LISTED, height - head.length - 2)));
      const foot = dim("  ↑↓ move · Enter picks · Esc cancels");
      if (!options.search)
        return { rows: [...head, ...list, foot], caret: { row: head.length + (menu.index ?? 0), column: 0 } };
      const field = viewDraft(hideKeys(query.text), query.caret, "  ", width, 1);
      return {
        rows: [
          ...head,
          ...(query.text ? field.rows : [dim("  Type to search")]),
          ...(list.length > 0 ? list : [dim("  Nothing matches")]),
          foot,
        ],
        caret: { row: head.length, column: field.caret.column },
      };
    },
  };
}

/**
 * A question that may open while the user is typing. It starts with nothing selected, only an arrow selects, and any
 * other input drops the selection and goes to the draft. So no sentence, typed or pasted, can answer it.
 * Nor can moving about in the draft or its menu: a key that `draftNeeds` starts no selection.
 * Put the refusal last: that is where Up, pressed out of habit, lands.
 */
export function question<T>(
  title: string,
  choices: readonly Choice<T>[],
  draftNeeds: (key: string) => boolean,
  answer: Answer<T>,
): Dialog {
  const menu = new Menu(choices);
  return {
    handle(input) {
      const key = keyOf(input);
      if (!menu.selected && draftNeeds(key)) return false;
      if (backsOut(input)) answer(undefined);
      else if (key === "up" || key === "down") menu.move(key === "up" ? -1 : 1);
      else if (key === "enter" && menu.selected) answer(menu.selected.value);
      else {
        menu.index = undefined;
        return false;
      }
      return true;
    },
    view: (width, height) => ({
      rows: [
        ...paragraph(title, width, bold, yellow("? ")),
        ...menu.rows(width, Math.max(2, height - 2)),
        dim(menu.selected ? "  Enter confirms · Esc cancels" : "  ↓ to choose, then Enter · Esc cancels"),
      ],
    }),
  };
}

/** Asks for some text. It has a draft of its own, so nothing typed here reaches the prompt or its history. */
export function textField(title: string, secret: boolean, answer: Answer<string>): Dialog {
  const draft = new Draft();
  return {
    handle(input) {
      if (backsOut(input)) answer(undefined);
      else if (keyOf(input) === "enter") answer(draft.value.trim());
      else draft.handle(input);
      return true;
    },
    view(width) {
      const head = paragraph(title, width, bold, cyan("? "));
      const text = secret ? "•".repeat(draft.text.length) : hideKeys(draft.text);
      const { rows, caret } = viewDraft(text, draft.caret, "  ", width, FIELD_ROWS);
      return {
        rows: [...head, ...rows, dim("  Enter confirms · Esc cancels")],
        caret: { row: head.length + caret.row, column: caret.column },
      };
    },
  };
}
