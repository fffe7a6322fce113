import { Dialogs } from "./dialogs/dialog.ts";
import type { Choice } from "./dialogs/menu.ts";
import { type PickOptions, picker } from "./dialogs/picker.ts";
import { question } from "./dialogs/question.ts";
import { type AskOptions, textField } from "./dialogs/text-field.ts";
import type { Editor } from "./editor/editor.ts";
import type { Frame } from "./screen/frame.ts";
import { Screen } from "./screen/screen.ts";
import { PROMPT_MARK } from "./screen/style.ts";
import type { Terminal } from "./screen/terminal.ts";
import { Transcript } from "./transcript/transcript.ts";

/** What the conversation adds to the live region. */
export interface Surroundings {
  activity: readonly string[];
  /** Messages that have been typed and not yet delivered. */
  waiting: readonly string[];
  footer: string;
  placeholder: string;
}

const DRAFT_ROWS = 12;
const MENU_ROWS = 8;
/** Someone who has pressed no key for this long has probably looked away. */
const AWAY_MS = 10_000;

/** The screen and everything on it. It knows nothing of the agent. */
export class Ui {
  readonly screen: Screen;
  readonly transcript: Transcript;
  readonly dialogs: Dialogs;
  readonly editor: Editor;
  /** Takes the footer's place until the next key. */
  hint: string | undefined;
  lastInputAt = Date.now();

  constructor(terminal: Terminal, editor: Editor, surroundings: (width: number) => Surroundings) {
    const alreadyDrawn = { rows: ["", PROMPT_MARK], caret: { row: 1, column: 2 } };
    this.screen = new Screen(terminal, () => this.#frame(surroundings(this.screen.width)), alreadyDrawn);
    this.transcript = new Transcript(this.screen);
    this.dialogs = new Dialogs(() => this.screen.refresh());
    this.editor = editor;
  }

  /** For a list that the user asked to see. */
  pick<T>(title: string, choices: readonly Choice<T>[], options: PickOptions<T> = {}): Promise<T | undefined> {
    return this.dialogs.show((answer) => picker(title, choices, options, answer));
  }

  /** For a question that the user did not expect, or whose answer must be deliberate. */
  confirm<T>(title: string, choices: readonly Choice<T>[], signal?: AbortSignal): Promise<T | undefined> {
    return this.dialogs.show((answer) => question(title, choices, answer), signal);
  }

  ask(title: string, options: AskOptions = {}, signal?: AbortSignal): Promise<string | undefined> {
    return this.dialogs.show((answer) => textField(title, options, answer), signal);
  }

  ringIfAway(): void {
    if (Date.now() - this.lastInputAt >= AWAY_MS) this.screen.bell();
  }

  #frame({ activity, waiting, footer, placeholder }: Surroundings): Frame {
    const { width, height } = this.screen;
    const dialog = this.dialogs.current?.view(width, height - 7);
    const above = [...this.transcript.liveRows(width), ...(dialog ? [] : activity), ...waiting, ""];
    if (dialog && !dialog.caret) above.push(...dialog.rows, "");
    const draftRows = Math.max(1, Math.min(DRAFT_ROWS, Math.floor(height / (dialog ? 8 : 3))));
    const input = dialog?.caret
      ? { rows: dialog.rows, caret: dialog.caret }
      : this.editor.view(width, draftRows, dialog ? "" : placeholder);
    const menu = dialog?.caret ? undefined : this.editor.completion.menu?.rows(width, Math.min(MENU_ROWS, height - 5));
    // No rule or box: a row as wide as the screen would fold at every narrowing.
    const below = ["", ...(menu ?? [this.hint ? `  ${this.hint}` : footer])];
    return {
      rows: [...above, ...input.rows, ...below],
      caret: { row: above.length + input.caret.row, column: input.caret.column },
    };
  }
}
