import type { Mode } from "../../kernel/approval.ts";
import { hideKeys } from "../../util/key-shapes.ts";
import type { Definitions } from "../commands/ui.ts";
import type { Conversation } from "./conversation.ts";
import { keyOf } from "./dialogs/dialog.ts";
import type { Input } from "./screen/keyboard.ts";
import type { Terminal } from "./screen/terminal.ts";

export const KEYS: Definitions = [
  ["Enter", "Send, or steer a running turn"],
  ["Alt+Enter, Ctrl+J", "New line (so does \\ then Enter)"],
  ["@path  !command", "Attach a file; run a command yourself"],
  ["Esc", "Stop the turn; twice when idle, rewind"],
  ["Shift+Tab", "Next mode"],
  ["Up, Ctrl+R", "Earlier prompts; search them"],
  ["Ctrl+O", "Whole output of the last call; again for the one before"],
  ["Ctrl+G", "Edit the draft in $EDITOR"],
  ["Ctrl+C", "Stop, clear the draft, or (twice) quit"],
];

/** Yolo is left out, so that it is never entered by a slip of the finger. */
const NEXT_MODE: Readonly<Record<Mode, Mode>> = { auto: "plan", plan: "ask", ask: "auto", yolo: "plan" };
const QUIT_HINT = "Press Ctrl+C again to quit";
const REWIND_HINT = "Press Esc again to rewind";

/** Sends each input to the dialog, the conversation or the editor. */
export class Controls {
  readonly #conversation: Conversation;
  readonly #terminal: Terminal;

  constructor(conversation: Conversation, terminal: Terminal) {
    this.#conversation = conversation;
    this.#terminal = terminal;
  }

  handle(input: Input): void {
    const { view } = this.#conversation;
    const { hint } = view;
    view.hint = undefined;
    view.lastInputAt = Date.now();
    this.#route(input, hint).catch(view.showError);
    view.screen.refresh();
  }

  /** Stops the whole job, as the terminal would have. The call to `kill` returns when the job goes on. */
  #suspend(): void {
    const { screen } = this.#conversation.view;
    screen.clear();
    this.#terminal.release();
    process.kill(0, "SIGTSTP");
    this.#terminal.take();
    screen.draw();
  }

  async #route(input: Input, hint: string | undefined): Promise<void> {
    const { view, front, isBusy } = this.#conversation;
    const { editor, dialogs } = view;
    const key = keyOf(input);
    if (key === "ctrl+z") return this.#suspend();
    if (key === "ctrl+l") return view.screen.scrollAway();
    if (dialogs.current?.handle(input)) return;
    if (key === "enter" && dialogs.current && isBusy) return this.#keepDraft();
    if (key === "escape") return this.#escape(hint);
    if (key === "ctrl+c") return this.#cancel(hint);
    if (key === "ctrl+d" && !editor.draft.text) return front.quit();
    if (key === "ctrl+o") return view.transcript.expand();
    if (key === "ctrl+g") return this.#editExternally();
    if (key === "ctrl+r" && !dialogs.current) return this.#searchHistory();
    if (key === "shift+tab") return this.#nextMode();
    const submission = editor.handle(input, view.screen.width);
    if (submission) this.#conversation.submit(submission.text, submission.typed);
  }

  /** This Enter ends a sentence. It neither answers the open question nor sends past it. */
  #keepDraft(): void {
    const { view } = this.#conversation;
    const { draft, completion } = view.editor;
    if (completion.adds) completion.accept();
    else if (/[^\n]$/.test(draft.text.slice(0, draft.caret))) draft.insert("\n");
    completion.close();
    view.hint = "Answer first: ↓ or ↑, then Enter";
  }

  #escape(hint: string | undefined): void {
    const { view, handle, isBusy } = this.#conversation;
    view.editor.completion.close();
    if (view.dialogs.current) return; // the menu was in the question's way
    if (isBusy) this.#conversation.interrupt();
    else if (hint === REWIND_HINT) this.#conversation.submit("/rewind");
    else if (!view.editor.draft.text && handle.resumableId()) view.hint = REWIND_HINT;
  }

  #cancel(hint: string | undefined): void {
    const { view, front } = this.#conversation;
    if (this.#conversation.interrupt()) return;
    if (view.editor.draft.text) {
      view.editor.clear();
      view.hint = "Up brings the draft back";
    } else if (hint === QUIT_HINT) front.quit();
    else view.hint = QUIT_HINT;
  }

  async #nextMode(): Promise<void> {
    const { handle } = this.#conversation;
    if (handle.isOpen) await this.#conversation.setMode(NEXT_MODE[handle.agent.status().mode]);
  }

  async #searchHistory(): Promise<void> {
    const { view } = this.#conversation;
    const choices = view.editor.history
      .newestFirst()
      .map((text) => ({ label: hideKeys(text.slice(0, 2000)), value: text }));
    const chosen = await view.ui.pick("Earlier prompts", choices, { search: true });
    if (chosen === undefined) return;
    if (view.editor.draft.text) view.editor.clear();
    view.editor.set(chosen);
  }

  async #editExternally(): Promise<void> {
    const { editor, screen } = this.#conversation.view;
    const { editExternally } = await import("../../host/user-programs.ts");
    screen.clear();
    process.stdin.pause();
    this.#terminal.release();
    try {
      editor.set(await editExternally(editor.draft.value, process.env));
    } finally {
      this.#terminal.take();
      process.stdin.resume();
      screen.refresh();
    }
  }
}
