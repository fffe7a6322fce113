import type { AgentStatus } from "../../agent/agent.ts";
import type { JobInfo } from "../../host/shell.ts";
import type { Approval, ApprovalRequest } from "../../kernel/approval.ts";
import type { ExplainedDiff } from "../../kernel/change.ts";
import type { Choice } from "../../kernel/extension.ts";
import { messageOf } from "../../util/errors.ts";
import { oneLine } from "../../util/escape.ts";
import { hideKeys } from "../../util/key-shapes.ts";
import { stdout } from "../../util/print.ts";
import type { FrontEndUi } from "../commands/ui.ts";
import { Dialogs, picker, textField } from "./dialogs.ts";
import type { Editor, Submission } from "./editor/editor.ts";
import { question } from "./question.ts";
import { definitions, dotted, paragraph, shown, visible, widthOf, wrap } from "./screen/layout.ts";
import { type Frame, Screen } from "./screen/screen.ts";
import { bold, dim, PROMPT_MARK, paint, yellow } from "./screen/style.ts";
import { type Activity, footer } from "./status.ts";
import { callHeading, commandLines } from "./transcript/calls.ts";
import { viewDiff } from "./transcript/output.ts";
import { Transcript } from "./transcript/transcript.ts";

const DRAFT_ROWS = 12;
const MENU_ROWS = 8;
const WAITING_ROWS = 3;
/** Someone who has pressed no key for this long has probably looked away. */
const AWAY_MS = 10_000;

/** The screen and everything on it. It never calls the agent. */
export class View {
  readonly screen: Screen;
  readonly transcript: Transcript;
  readonly dialogs: Dialogs;
  readonly editor: Editor;
  /** All that a command sees of it. */
  readonly ui: FrontEndUi;
  /** Takes the footer's place until the next key. */
  hint: string | undefined;
  lastInputAt = Date.now();
  /** Taken when something changes, so that drawing a frame never counts anything. */
  agentStatus: AgentStatus | undefined;
  readonly runningJobs = new Set<JobInfo>();
  activity: Activity | undefined;
  /** Messages that have been typed and not yet delivered. `withdraw` keeps one from the running turn. */
  readonly waiting: (Submission & { withdraw?(): void })[] = [];
  /** A message sent now would reach the running turn. */
  steers = false;

  constructor(editor: Editor) {
    const alreadyDrawn = { rows: ["", PROMPT_MARK], caret: { row: 1, column: 2 } };
    this.screen = new Screen(() => this.#frame(), alreadyDrawn);
    this.transcript = new Transcript(this.screen);
    this.dialogs = new Dialogs(() => this.screen.refresh());
    this.editor = editor;
    const { screen, transcript, dialogs } = this;
    this.ui = {
      say: (text, level) => transcript.note(text, level),
      print: (lines) => transcript.block(lines(paint).flatMap((line) => wrap(line, screen.width))),
      list: (pairs) => transcript.block(definitions(pairs, screen.width)),
      showDiff(files) {
        for (const file of files) transcript.block(fileRows(file, screen.width));
      },
      browseDiff: async (...args) => (await import("./diff-viewer.ts")).browseDiff(this, ...args),
      pick: (title, choices, options = {}) => dialogs.show(title, picker(choices, options)),
      ask: (title, options) => dialogs.show(title, textField(options?.secret), options?.signal),
      confirm: (title, choices, signal) => dialogs.show(title, question(choices, this), signal),
    };
  }

  /** Undefined if the user backed out, or the question was withdrawn. */
  async askApproval(request: ApprovalRequest, signal: AbortSignal): Promise<Approval | undefined> {
    const { always, preview } = request;
    this.ringIfAway();
    // In the scrollback, not the live region, so that all of it can be read however long it is.
    this.transcript.block(requestRows(request, this.screen.width));
    this.transcript.asked = preview;
    const choices: Choice<Approval["decision"] | "explain">[] = [
      { label: "Yes, once", value: "once" },
      ...(always ? [{ label: "Yes, always", detail: always.rules.join(", "), value: "always" as const }] : []),
      { label: "No, and say why", value: "explain" },
      { label: "No", value: "deny" },
    ];
    const title = { command: "Run this command?", diff: "Make this change?" }[String(preview?.type)] ?? "Allow this?";
    while (true) {
      const reply = await this.ui.confirm(title, choices, signal);
      if (reply === "always") this.ui.say(`Always allowed ${always?.scope}: ${always?.rules.join(", ")}`);
      if (reply !== "explain") return reply && { decision: reply };
      const reason = await this.dialogs.show("Why not, or what should it do instead?", textField(), signal);
      if (reason !== undefined) return { decision: "deny", reason: reason || undefined };
    }
  }

  /** Empty if the user leaves it to the model, and undefined if they back out or the question is withdrawn. */
  askQuestion(text: string, options: readonly string[], signal: AbortSignal): Promise<string | undefined> {
    const room = this.screen.width - 4;
    this.ringIfAway();
    // A menu cuts what is wider than the screen.
    const isCut = [text, ...options].some((line) => line.includes("\n") || widthOf(line) > room);
    if (isCut) this.ui.say([text, ...options.map((option) => `- ${option}`)].join("\n"));
    const choices = options.map((label) => ({ label, value: label }));
    const skip = { label: "Skip (or type your own answer below)", value: "" };
    return this.ui.confirm(oneLine(text, 2 * room), [...choices, skip], signal);
  }

  readonly showError = (error: unknown): void => this.transcript.note(messageOf(error), "error");

  ringIfAway(): void {
    if (Date.now() - this.lastInputAt >= AWAY_MS) stdout().write("\x07");
  }

  #frame(): Frame {
    const { width, height } = this.screen;
    const dialog = this.dialogs.view(width, height - 7);
    const above = [
      ...this.transcript.liveRows(width),
      ...((!dialog && this.activity?.rows(width, this.transcript.runsCommand)) || []),
      ...this.waiting.slice(-WAITING_ROWS).map(({ typed }) => dim(`  ↳ ${oneLine(hideKeys(typed), width)}`)),
      "",
    ];
    if (dialog && !dialog.caret) above.push(...dialog.rows, "");
    const draftRows = Math.max(1, Math.min(DRAFT_ROWS, Math.floor(height / (dialog ? 8 : 3))));
    const input = dialog?.caret
      ? { rows: dialog.rows, caret: dialog.caret }
      : this.editor.view(width, draftRows, dialog ? "" : this.#placeholder(width));
    const menu = dialog?.caret ? undefined : this.editor.menu?.rows(width, Math.min(MENU_ROWS, height - 5));
    // No rule or box: a row as wide as the screen would fold at every narrowing.
    const last = this.hint
      ? `  ${this.hint}`
      : this.agentStatus
        ? footer(this.agentStatus, this.runningJobs.size, width)
        : "";
    const below = ["", ...(menu ?? [last])];
    return {
      rows: [...above, ...input.rows, ...below],
      caret: { row: above.length + input.caret.row, column: input.caret.column },
    };
  }

  #placeholder(width: number): string {
    if (this.waiting.length > 0) return "↑ takes back the waiting message";
    if (this.steers) return "Type to steer it";
    return width < 50 ? "Ask, or /help" : "Ask anything · / commands · @ files · ! shell";
  }
}

function fileRows({ path, change, patch, omitted }: ExplainedDiff, width: number): string[] {
  const { counts, rows } = viewDiff(patch, shown);
  return [
    ...wrap(dotted([bold(oneLine(path, 1000)), dim(change), omitted ? dim(shown(omitted)) : counts]), width),
    ...rows,
  ];
}

function requestRows({ tool, title, reason, preview, always }: ApprovalRequest, width: number): string[] {
  const notes = [reason, ...(always ? [`"Always" allows ${always.rules.join(", ")}, ${always.scope}.`] : [])];
  const why = notes.flatMap((note) => paragraph(visible(note), width, dim));
  if (preview?.type === "command") return [...commandLines(preview.command, yellow("?")), ...why];
  const head = wrap(callHeading(tool, title, visible), width, yellow("? "));
  return [...head, ...(preview?.type === "diff" ? viewDiff(preview.patch, visible).rows : []), ...why];
}
