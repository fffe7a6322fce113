import type { Paths } from "../../host/paths.ts";
import type { Mode } from "../../kernel/approval.ts";
import { hideKeys } from "../../util/key-shapes.ts";
import type { Definitions } from "../commands/ui.ts";
import type { Conversation } from "./conversation.ts";
import { type Input, keyOf } from "./screen/keyboard.ts";
import type { View } from "./view.ts";

export const KEYS: Definitions = [
  ["Enter", "Send, or steer a running turn"],
  ["Alt+Enter, Ctrl+J", "New line (so does \\ then Enter)"],
  ["@path  !command", "Attach a file; run a command yourself"],
  ["Esc", "Stop the turn; twice when idle, rewind"],
  ["Shift+Tab", "Next mode"],
  ["Up, Ctrl+R", "A waiting message, or earlier prompts; search them"],
  ["Ctrl+B", "Send the running command to the background"],
  ["Ctrl+V", "Paste an image"],
  ["Ctrl+O", "All of the last call; again for the one before"],
  ["Ctrl+G", "Edit the draft in $EDITOR"],
  ["Ctrl+C", "Stop, clear the draft, or (twice) quit"],
];

/** Yolo is left out, so that it is never entered by a slip of the finger. */
const NEXT_MODE: Readonly<Record<Mode, Mode>> = { auto: "plan", plan: "ask", ask: "auto", yolo: "plan" };
const QUIT_HINT = "Press Ctrl+C again to quit";
const REWIND_HINT = "Press Esc again to rewind";

/** Sends an input to the dialog, the conversation or the editor. */
export function handleInput(conversation: Conversation, input: Input): void {
  const { view } = conversation;
  const { hint } = view;
  view.hint = undefined;
  route(conversation, input, hint).catch(view.showError);
  view.lastInputAt = Date.now();
  view.screen.refresh();
}

/** `hint` is the one that was showing when the key was pressed. */
async function route(conversation: Conversation, input: Input, hint: string | undefined): Promise<unknown> {
  const { view, handle, front, isBusy } = conversation;
  const { editor, dialogs, screen } = view;
  const key = keyOf(input);
  // It stops the whole job, as the terminal would have. The call to `kill` returns when the job goes on.
  if (key === "ctrl+z") return screen.lend(() => process.kill(0, "SIGTSTP"));
  if (key === "ctrl+l") return screen.scrollAway();
  if (dialogs.handle(input)) return;
  if (key === "enter" && dialogs.isOpen && isBusy && !conversation.awaitsAnswer) return keepDraft(view);
  if (key === "escape") return onEscape(conversation, hint);
  if (key === "ctrl+c") return onCtrlC(conversation, hint);
  if (key === "ctrl+d" && !editor.draft.text) return front.quit();
  if (key === "ctrl+o") return view.transcript.expand();
  if (key === "ctrl+g") return editOutside(view);
  if (key === "ctrl+b" && !editor.draft.caret && handle.isOpen) return handle.agent.shell.sendToBackground();
  if (key === "ctrl+v") return attachImage(view, handle.paths);
  if (key === "up" && !editor.draft.text && view.waiting.length > 0) return takeBack(view);
  if (key === "ctrl+r" && !dialogs.isOpen) return searchHistory(view);
  if (key === "shift+tab") return handle.isOpen && conversation.setMode(NEXT_MODE[handle.agent.status().mode]);
  const submission = editor.handle(input, screen.width);
  return submission && conversation.submit(submission.text, submission.typed);
}

/** This Enter ends a sentence. It neither answers the open question nor sends past it. */
function keepDraft(view: View): void {
  const { editor } = view;
  if (!editor.complete() && /[^\n]$/.test(editor.draft.before)) editor.draft.insert("\n");
  view.hint = "Answer first: ↓ or ↑, then Enter";
}

function onEscape(conversation: Conversation, hint: string | undefined): void {
  const { view, handle, isBusy } = conversation;
  view.editor.closeMenu();
  if (view.dialogs.isOpen) return; // the menu was in the question's way
  if (isBusy) conversation.interrupt();
  else if (hint === REWIND_HINT) conversation.submit("/rewind");
  else if (!view.editor.draft.text && handle.resumableId()) view.hint = REWIND_HINT;
}

function onCtrlC(conversation: Conversation, hint: string | undefined): void {
  const { view, front } = conversation;
  if (conversation.interrupt()) return;
  if (view.editor.draft.text) {
    view.editor.replace("");
    view.hint = "Up brings the draft back";
  } else if (hint === QUIT_HINT) front.quit();
  else view.hint = QUIT_HINT;
}

function takeBack({ waiting, editor }: View): void {
  const message = waiting.pop();
  message?.withdraw?.();
  editor.set(message?.text ?? "");
}

async function attachImage({ editor }: View, paths: Paths): Promise<void> {
  const { pasteImage } = await import("../../host/clipboard.ts");
  editor.addImage(await pasteImage(paths));
}

async function searchHistory({ editor, ui }: View): Promise<void> {
  const choices = editor.history.newestFirst().map((text) => ({ label: hideKeys(text.slice(0, 2000)), value: text }));
  const chosen = await ui.pick("Earlier prompts", choices, { search: true });
  if (chosen !== undefined) editor.replace(chosen);
}

async function editOutside({ editor, screen }: View): Promise<void> {
  const { editExternally } = await import("../../host/user-programs.ts");
  editor.set(await screen.lend(() => editExternally(editor.draft.value, process.env)));
}
