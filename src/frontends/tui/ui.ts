import type { AgentStatus } from "../../agent/agent.ts";
import type { Choice } from "../../kernel/extension.ts";
import { messageOf } from "../../util/errors.ts";
import { oneLine } from "../../util/escape.ts";
import { Dialogs } from "./dialogs/dialog.ts";
import { type PickOptions, picker } from "./dialogs/picker.ts";
import { question } from "./dialogs/question.ts";
import { type AskOptions, textField } from "./dialogs/text-field.ts";
import type { Editor } from "./editor/editor.ts";
import { hideKeys } from "./editor/secrets.ts";
import type { Frame } from "./screen/frame.ts";
import { Screen } from "./screen/screen.ts";
import { dim, PROMPT_MARK } from "./screen/style.ts";
import type { Terminal } from "./screen/terminal.ts";
import type { Activity } from "./status/activity.ts";
import { footer } from "./status/footer.ts";
import { Transcript } from "./transcript/transcript.ts";

/** What the live region shows of the conversation. */
export interface Status {
  agent: AgentStatus | undefined;
  activity: Activity | undefined;
  /** Messages that have been typed and not yet delivered. */
  waiting: readonly string[];
  /** A message sent now would reach the running turn. */
  steers: boolean;
}

const DRAFT_ROWS = 12;
const MENU_ROWS = 8;
const WAITING_ROWS = 3;
/** Someone who has pressed no key for this long has probably looked away. */
const AWAY_MS = 10_000;

/** The screen and everything on it. It never calls the agent. */
export class Ui {
  readonly screen: Screen;
  readonly transcript: Transcript;
  readonly dialogs: Dialogs;
  readonly editor: Editor;
  /** Takes the footer's place until the next key. */
  hint: string | undefined;
  lastInputAt = Date.now();

  constructor(terminal: Terminal, editor: Editor, status: () => Status) {
    const alreadyDrawn = { rows: ["", PROMPT_MARK], caret: { row: 1, column: 2 } };
    this.screen = new Screen(terminal, () => this.#frame(status()), alreadyDrawn);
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
    const draftNeeds = (key: string): boolean => this.editor.needs(key, this.screen.width);
    return this.dialogs.show((answer) => question(title, choices, draftNeeds, answer), signal);
  }

  ask(title: string, options: AskOptions = {}, signal?: AbortSignal): Promise<string | undefined> {
    return this.dialogs.show((answer) => textField(title, options, answer), signal);
  }

  readonly showError = (error: unknown): void => this.transcript.note(messageOf(error), "error");

  ringIfAway(): void {
    if (Date.now() - this.lastInputAt >= AWAY_MS) this.screen.bell();
  }

  #frame(status: Status): Frame {
    const { width, height } = this.screen;
    const dialog = this.dialogs.current?.view(width, height - 7);
    const above = [
      ...this.transcript.liveRows(width),
      ...((!dialog && status.activity?.rows(width)) || []),
      ...status.waiting.slice(-WAITING_ROWS).map((text) => dim(`  ↳ ${oneLine(hideKeys(text), width)}`)),
      "",
    ];
    if (dialog && !dialog.caret) above.push(...dialog.rows, "");
    const draftRows = Math.max(1, Math.min(DRAFT_ROWS, Math.floor(height / (dialog ? 8 : 3))));
    const input = dialog?.caret
      ? { rows: dialog.rows, caret: dialog.caret }
      : this.editor.view(width, draftRows, dialog ? "" : placeholder(status, width));
    const menu = dialog?.caret ? undefined : this.editor.completion.menu?.rows(width, Math.min(MENU_ROWS, height - 5));
    // No rule or box: a row as wide as the screen would fold at every narrowing.
    const last = this.hint ? `  ${this.hint}` : status.agent ? footer(status.agent, width) : "";
    const below = ["", ...(menu ?? [last])];
    return {
      rows: [...above, ...input.rows, ...below],
      caret: { row: above.length + input.caret.row, column: input.caret.column },
    };
  }
}

function placeholder({ steers }: Status, width: number): string {
  if (steers) return "Type to steer it";
  return width < 50 ? "Ask, or /help" : "Ask anything · / commands · @ files · ! shell";
}
