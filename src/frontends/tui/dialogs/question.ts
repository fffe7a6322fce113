import type { Choice } from "../../../kernel/extension.ts";
import { paragraph } from "../screen/layout.ts";
import { bold, dim, yellow } from "../screen/style.ts";
import { type Answer, backsOut, type Dialog, keyOf } from "./dialog.ts";
import { Menu } from "./menu.ts";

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
