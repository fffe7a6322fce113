import { hideKeys } from "../../../util/key-shapes.ts";
import { Draft } from "../editor/draft.ts";
import { viewDraft } from "../editor/draft-view.ts";
import { paragraph } from "../screen/layout.ts";
import { bold, cyan, dim } from "../screen/style.ts";
import { type Answer, backsOut, type Dialog, keyOf } from "./dialog.ts";

const ROWS = 4;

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
      const { rows, caret } = viewDraft(text, draft.caret, "  ", width, ROWS);
      return {
        rows: [...head, ...rows, dim("  Enter confirms · Esc cancels")],
        caret: { row: head.length + caret.row, column: caret.column },
      };
    },
  };
}
