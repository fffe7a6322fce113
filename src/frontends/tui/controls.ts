import type { Mode } from "../../kernel/approval.ts";
import type { Conversation } from "./conversation.ts";
import { keyOf } from "./dialogs/dialog.ts";
import { hideKeys } from "./editor/secrets.ts";
import type { Input } from "./screen/keyboard.ts";
import type { Terminal } from "./screen/terminal.ts";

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
    const { ui } = this.#conversation;
    const { hint } = ui;
    ui.hint = undefined;
    ui.lastInputAt = Date.now();
    this.#route(input, hint).catch(ui.showError);
    ui.screen.refresh();
  }

  /** Stops the whole job, as the terminal would have. The call to `kill` returns when the job goes on. */
  #suspend(): void {
    const { screen } = this.#conversation.ui;
    screen.clear();
    this.#terminal.release();
    process.kill(0, "SIGTSTP");
    this.#terminal.take();
    screen.draw();
  }

  async #route(input: Input, hint: string | undefined): Promise<void> {
    const { ui, worker, quit } = this.#conversation;
    const { editor, dialogs } = ui;
    const key = keyOf(input);
    if (key === "ctrl+z") return this.#suspend();
    if (key === "ctrl+l") return ui.screen.scrollAway();
    if (dialogs.current?.handle(input)) return;
    if (key === "enter" && dialogs.current && worker.activity) return this.#keepDraft();
    if (key === "escape") return this.#escape(hint);
    if (key === "ctrl+c") return this.#cancel(hint);
    if (key === "ctrl+d" && !editor.draft.text) return quit();
    if (key === "ctrl+o") return ui.transcript.expand();
    if (key === "ctrl+g") return this.#editExternally();
    if (key === "ctrl+r" && !dialogs.current) return this.#searchHistory();
    if (key === "shift+tab") return this.#nextMode();
    const submission = editor.handle(input, ui.screen.width);
    if (submission) this.#conversation.submit(submission);
  }

  /** This Enter ends a sentence. It neither answers the open question nor sends past it. */
  #keepDraft(): void {
    const { ui } = this.#conversation;
    const { draft, completion } = ui.editor;
    if (completion.adds) completion.accept();
    else if (/[^\n]$/.test(draft.text.slice(0, draft.caret))) draft.insert("\n");
    completion.close();
    ui.hint = "Answer first: ↓ or ↑, then Enter";
  }

  #escape(hint: string | undefined): void {
    const { ui, worker } = this.#conversation;
    ui.editor.completion.close();
    if (ui.dialogs.current) return; // the menu was in the question's way
    if (worker.activity) worker.interrupt();
    else if (hint === REWIND_HINT) this.#conversation.submit({ text: "/rewind", typed: "/rewind" });
    else if (!ui.editor.draft.text && this.#conversation.link.resumableId()) ui.hint = REWIND_HINT;
  }

  #cancel(hint: string | undefined): void {
    const { ui, worker, quit } = this.#conversation;
    if (worker.interrupt()) return;
    if (ui.editor.draft.text) {
      ui.editor.clear();
      ui.hint = "Up brings the draft back";
    } else if (hint === QUIT_HINT) quit();
    else ui.hint = QUIT_HINT;
  }

  async #nextMode(): Promise<void> {
    const { link, ui } = this.#conversation;
    if (link.status) await link.configure({ mode: NEXT_MODE[link.status.mode] });
    ui.screen.refresh();
  }

  async #searchHistory(): Promise<void> {
    const { ui } = this.#conversation;
    const choices = ui.editor.history
      .newestFirst()
      .map((text) => ({ label: hideKeys(text.slice(0, 2000)), value: text }));
    const chosen = await ui.pick("Earlier prompts", choices, { search: true });
    if (chosen === undefined) return;
    if (ui.editor.draft.text) ui.editor.clear();
    ui.editor.set(chosen);
  }

  async #editExternally(): Promise<void> {
    const { editor, screen } = this.#conversation.ui;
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
