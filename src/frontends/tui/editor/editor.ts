import { hideKeys } from "../../../util/key-shapes.ts";
import { type Input, keyOf } from "../screen/keyboard.ts";
import type { Frame } from "../screen/screen.ts";
import { dim, PROMPT_MARK } from "../screen/style.ts";
import { Completion, type CompletionSources } from "./completion.ts";
import { Draft } from "./draft.ts";
import { caretAfterMove, viewDraft } from "./draft-view.ts";
import type { History } from "./history.ts";

const NEW_LINE_KEYS = ["alt+enter", "shift+enter", "ctrl+enter", "ctrl+j"];
const VERTICAL: Readonly<Record<string, -1 | 1>> = { up: -1, "ctrl+p": -1, down: 1, "ctrl+n": 1 };

/** `typed` has labels where `text` has long pastes. */
export type Submission = { text: string; typed: string };

/** The prompt: a draft with history and completion. */
export class Editor {
  readonly draft = new Draft();
  readonly history: History;
  readonly completion: Completion;

  constructor(history: History, sources: CompletionSources) {
    this.history = history;
    this.completion = new Completion(this.draft, sources);
  }

  /** Returns what is to be sent, if the input sends it. */
  handle(input: Input, width: number): Submission | undefined {
    const key = keyOf(input);
    const by = VERTICAL[key];
    if (key === "enter") return this.#enter();
    if (by) this.#moveVertically(by, width);
    else if (key === "tab") this.#tab();
    else {
      if (NEW_LINE_KEYS.includes(key)) this.draft.insert("\n");
      else this.draft.handle(input);
      this.completion.update();
    }
    return undefined;
  }

  /** Whether the key would move within the draft, or work its open menu. */
  needs(key: string, width: number): boolean {
    const by = VERTICAL[key];
    if (this.completion.menu) return by !== undefined || key === "escape";
    return by !== undefined && caretAfterMove(this.draft.text, this.draft.caret, by, width) !== undefined;
  }

  /** Up brings the draft back. */
  clear(): void {
    this.history.keep(this.draft.value);
    this.set("");
  }

  set(text: string): void {
    this.draft.value = text;
    this.completion.close();
  }

  /** Puts text that was not delivered in front of whatever has been typed since. */
  giveBack(text: string): void {
    this.set([text, this.draft.value].filter(Boolean).join("\n"));
  }

  view(width: number, height: number, placeholder: string): Frame {
    const { text, caret } = this.draft;
    if (!text) return { rows: [PROMPT_MARK + dim(placeholder)], caret: { row: 0, column: 2 } };
    return viewDraft(hideKeys(text), caret, PROMPT_MARK, width, height);
  }

  #enter(): Submission | undefined {
    const { draft, completion } = this;
    if (draft.text[draft.caret - 1] === "\\") {
      draft.replace(draft.caret - 1, draft.caret, "\n");
      return undefined;
    }
    if (completion.adds) {
      const runs = completion.isCommand;
      completion.accept();
      if (!runs) return undefined;
    }
    const [text, typed] = [draft.value.trim(), draft.text.trim()];
    this.set("");
    if (!text) return undefined;
    this.history.add(text);
    return { text, typed };
  }

  #tab(): void {
    if (this.completion.menu) this.completion.accept();
    else this.completion.update();
  }

  #moveVertically(by: -1 | 1, width: number): void {
    const { draft, completion } = this;
    if (completion.menu) {
      completion.menu.move(by);
      return;
    }
    const caret = caretAfterMove(draft.text, draft.caret, by, width);
    const recalled = caret === undefined ? this.history.step(by, draft.value) : undefined;
    draft.caret = caret ?? draft.caret;
    if (recalled !== undefined) this.set(recalled);
  }
}
