import type { Choice } from "../../kernel/extension.ts";
import type { Form } from "./dialogs.ts";
import type { Editor } from "./editor/editor.ts";
import { Menu } from "./menu.ts";
import { keyOf } from "./screen/keyboard.ts";

/** A key stands alone if the keyboard is still for this long before it, and after it. */
const PAUSE_MS = { before: 700, after: 500 };
/** Nobody has read a question sooner. */
const READING_MS = 300;
/** A draft that was meant as an answer. */
const STRAY = /^\s*(y+|yes|n+|no|\d)\s*$/i;

interface Prompt {
  readonly editor: Editor;
  readonly screen: { readonly width: number };
  /** Of the input before the one that is being handled. */
  readonly lastInputAt: number;
}

/**
 * A question that may open while the user is typing. It starts with nothing selected. An arrow selects, and a key that
 * stands alone answers. Any other input drops the selection and goes to the draft, so no sentence, typed or pasted, can
 * answer it. Nor can moving about in the draft or its menu.
 * Put the refusal last: that is where Up, pressed out of habit, lands.
 */
export function question<T>(choices: readonly Choice<T>[], prompt: Prompt): Form<T> {
  const { editor } = prompt;
  const labels = choices.map(({ label }) => label);
  // Where the answer may itself be a number, a number cannot stand for a choice.
  const isNumbered = labels.length > 1 && labels.length < 10 && !labels.some((label) => /^\d/.test(label));
  const letters = [
    ["y", labels.findIndex((label) => /^Yes\b/.test(label))],
    ["n", labels.findLastIndex((label) => /^No\b/.test(label))],
  ] as const;
  const digits = isNumbered ? labels.map((_, index) => [String(index + 1), index] as const) : [];
  const keys = new Map([...letters, ...digits].filter(([, index]) => index >= 0));
  const menu = new Menu(choices.map((one, at) => (isNumbered ? { ...one, label: `${at + 1}. ${one.label}` } : one)));
  menu.index = undefined;
  let shownAt = Number.POSITIVE_INFINITY;
  /** It answers when its timer fires, unless it turns out to begin a sentence. */
  let held: { key: string; timer: NodeJS.Timeout } | undefined;

  function standsAlone(key: string): boolean {
    const now = Date.now();
    // The same key again is a second try, after one that came too early.
    const isBlank = ["", key].includes(editor.draft.text.trim());
    return isBlank && now - prompt.lastInputAt >= PAUSE_MS.before && now - shownAt >= READING_MS;
  }

  return {
    chosen: () => menu.selected,
    passes: (key) => !menu.selected && editor.needs(key, prompt.screen.width),
    handle(input, answer) {
      clearTimeout(held?.timer);
      if (held) editor.draft.insert(held.key);
      held = undefined;
      const key = keyOf(input);
      if (key === "up" || key === "down") menu.move(key === "up" ? -1 : 1);
      else if (input.type === "text" && keys.has(input.text.toLowerCase()) && standsAlone(input.text)) {
        menu.index = keys.get(input.text.toLowerCase());
        held = { key: input.text, timer: setTimeout(answer, PAUSE_MS.after) };
      } else menu.index = undefined;
      return menu.index !== undefined;
    },
    closed() {
      clearTimeout(held?.timer);
      if (STRAY.test(editor.draft.text)) editor.set("");
    },
    hint() {
      const quick = [...letters.flatMap(([key]) => (keys.has(key) ? key : [])), ...(isNumbered ? ["a number"] : [])];
      const isOffered = quick.length > 0 && !editor.draft.text;
      return isOffered ? `Press ${quick.join(", ")}, or ↓ and Enter` : "↓ to choose, then Enter";
    },
    view(width, height) {
      shownAt = Math.min(shownAt, Date.now());
      return { rows: menu.rows(width, height) };
    },
  };
}
