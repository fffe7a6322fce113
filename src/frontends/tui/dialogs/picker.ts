import type { Choice } from "../../../kernel/extension.ts";
import { hideKeys } from "../../../util/key-shapes.ts";
import type { PickOptions } from "../../commands/ui.ts";
import { Draft } from "../editor/draft.ts";
import { viewDraft } from "../editor/draft-view.ts";
import { paragraph } from "../screen/layout.ts";
import { bold, cyan, dim } from "../screen/style.ts";
import { type Answer, backsOut, type Dialog, keyOf } from "./dialog.ts";
import { Menu } from "./menu.ts";

const MOVES: Readonly<Record<string, -1 | 1>> = { up: -1, "ctrl+p": -1, down: 1, "ctrl+n": 1, "ctrl+r": 1, tab: 1 };
const LISTED = 10;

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
