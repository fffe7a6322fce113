import type { AgentStatus } from "../../agent/agent.ts";
import type { AgentOptions } from "../../agent/api.ts";
import type { Approval, ApprovalRequest, Mode } from "../../kernel/approval.ts";
import type { AgentEvent } from "../../kernel/event.ts";
import type { TurnResult } from "../../kernel/outcome.ts";
import { mentionsIn } from "../../util/mentions.ts";
import { AgentHandle } from "../agent-handle.ts";
import { CommandTable, isInvocation } from "../commands/table.ts";
import type { FrontEnd } from "../commands/ui.ts";
import { KEYS } from "./controls.ts";
import type { Submission } from "./editor/editor.ts";
import { Activity, TICK_MS } from "./status.ts";
import { readTurns, replay } from "./transcript/replay.ts";
import type { Status, View } from "./view.ts";

const CARRY_OUT = [
  { label: "Yes", detail: "in auto mode", value: "auto" },
  { label: "Yes, asking before each change", value: "ask" },
  { label: "No, keep planning", value: undefined },
] as const;

/** Does what the user sends, one thing at a time, and holds what they send meanwhile. */
export class Conversation {
  readonly view: View;
  readonly handle: AgentHandle;
  readonly front: Required<FrontEnd>;
  readonly commands: CommandTable;
  readonly #waiting: Submission[] = [];
  #work: { controller: AbortController; activity: Activity } | undefined;
  /** Messages given to the running turn that it has not read yet. Undefined between turns. */
  #steering: Submission[] | undefined;
  /** Withdraws the question that followed the last turn. */
  #offer = new AbortController();
  /** Taken when something changes, so that drawing a frame never counts anything. */
  #agentStatus: AgentStatus | undefined;

  constructor(view: View, options: AgentOptions, quit: () => void) {
    const listening: AgentOptions = {
      ...options,
      onEvent: (event) => {
        options.onEvent?.(event);
        this.#onEvent(event);
      },
      approve: (request, { signal }) => this.#approve(request, signal),
    };
    const handle = new AgentHandle(listening, { interactive: true });
    this.view = view;
    this.handle = handle;
    this.front = {
      handle,
      ui: view.ui,
      quit,
      replay: () => replay(handle.agent, view.transcript),
      editPrompt: (turn) => view.editor.giveBack(readTurns(handle.agent, [turn])[0]?.prompt ?? ""),
      keys: KEYS,
    };
    this.commands = new CommandTable(this.front);
  }

  get isBusy(): boolean {
    return this.#work !== undefined;
  }

  status(): Status {
    return {
      agent: this.#agentStatus,
      activity: this.#work?.activity,
      waiting: [...(this.#steering ?? []), ...this.#waiting].map(({ typed }) => typed),
      steers: this.#steering !== undefined && !this.handle.options.attempts,
    };
  }

  submit(text: string, typed = text): void {
    const submission = { text, typed };
    const isPrompt = !isInvocation(text) && !text.startsWith("!");
    this.#offer.abort();
    if (!this.#work) void this.work((signal) => this.#carryOut(submission, signal));
    else if (this.handle.isOpen && this.commands.runsAnytime(text)) {
      this.#carryOut(submission, new AbortController().signal).then(() => this.#refresh(), this.view.showError);
    } else if (isPrompt && this.#steering) void this.#steer(submission, this.#steering);
    else this.#waiting.push(submission);
  }

  /** False if there was nothing left to stop. */
  interrupt(): boolean {
    const controller = this.#work?.controller;
    if (!controller || controller.signal.aborted) return false;
    controller.abort();
    return true;
  }

  async setMode(mode: Mode): Promise<void> {
    await this.handle.configure({ mode });
    this.#refresh();
  }

  /** Does one thing under the spinner, and then starts on what has been waiting. */
  async work(task: (signal: AbortSignal) => Promise<void>, doing = "Working"): Promise<void> {
    const { view } = this;
    const controller = new AbortController();
    const { signal } = controller;
    this.#work = { controller, activity: new Activity(doing) };
    const ticker = setInterval(() => view.dialogs.current ?? view.screen.refresh(), TICK_MS);
    await task(signal).catch((error) => (signal.aborted ? view.ui.say("Interrupted.") : view.showError(error)));
    clearInterval(ticker);
    this.#work = undefined;
    this.#refresh();
    this.commands.reload().then(() => view.editor.completion.commandsChanged(), view.showError);
    // Someone who stops the work wants to think again before more of it starts.
    if (signal.aborted && this.#waiting.length > 0) view.editor.giveBack(joined(this.#waiting.splice(0)).text);
    const next = this.#waiting.shift();
    if (next) this.submit(next.text, next.typed);
    else view.ringIfAway();
  }

  async #carryOut(submission: Submission, signal: AbortSignal): Promise<void> {
    const { text, typed } = submission;
    const action = await this.commands.actionFor(text).catch((error) => {
      if (/\s/.test(text)) this.view.editor.giveBack(text);
      throw error;
    });
    this.view.transcript.prompt(typed);
    if (action) await action(signal);
    else if (text.startsWith("!")) await this.#runShell(text.slice(1).trim(), signal);
    else await this.#runTurn(submission, signal);
  }

  /** Only an `@` in what was `typed` attaches a file: one in a long paste was not meant to. */
  async #runTurn({ text, typed }: Submission, signal: AbortSignal): Promise<void> {
    await this.view.transcript.loadMarkdown();
    const turn = this.handle.agent.send(text, { signal, attachments: mentionsIn(typed) });
    this.#steering = [];
    const result = await turn.result;
    if (this.#steering.length > 0) this.#waiting.unshift(joined(this.#steering));
    this.#steering = undefined;
    if (this.#waiting.length === 0 && result.status === "done") this.#followUp(result).catch(this.view.showError);
  }

  /** No question here has to be answered: sending anything else withdraws it. */
  async #followUp(result: TurnResult): Promise<void> {
    this.#offer = new AbortController();
    const { signal } = this.#offer;
    const { agent } = this.handle;
    if (agent.status().mode !== "plan") return agent.offer(result, this.view.ui, signal);
    const mode = await this.view.ui.confirm("Carry out this plan?", CARRY_OUT, signal);
    if (!mode) return;
    await this.setMode(mode);
    this.submit("Carry out the plan.");
  }

  async #steer(submission: Submission, unread: Submission[]): Promise<void> {
    unread.push(submission);
    if (!(await this.handle.agent.steer(submission.text, mentionsIn(submission.typed)))) return;
    unread.splice(unread.indexOf(submission), 1);
    this.view.transcript.prompt(submission.typed);
  }

  async #runShell(command: string, signal: AbortSignal): Promise<void> {
    if (!command) throw new Error("Give a command after !, as in !git status.");
    await this.view.transcript.userCommand(() => this.handle.agent.runCommand(command, signal));
  }

  async #approve(request: ApprovalRequest, signal: AbortSignal): Promise<Approval> {
    const approval = await this.view.askApproval(request, signal);
    if (!approval && !signal.aborted) this.interrupt();
    return approval ?? { decision: "deny" };
  }

  #onEvent(event: AgentEvent): void {
    this.view.transcript.show(event);
    this.#work?.activity.note(event);
    if (event.type === "request" || event.type === "message" || event.type === "compaction") this.#refresh();
    else this.view.screen.refresh();
  }

  #refresh(): void {
    if (this.handle.isOpen) this.#agentStatus = this.handle.agent.status();
    this.view.screen.refresh();
  }
}

function joined(submissions: readonly Submission[]): Submission {
  const all = (key: keyof Submission): string => submissions.map((each) => each[key]).join("\n");
  return { text: all("text"), typed: all("typed") };
}
