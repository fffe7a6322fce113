import type { AgentOptions } from "../../agent/api.ts";
import { collectGarbage } from "../../host/platform.ts";
import type { Job } from "../../host/shell.ts";
import type { Approval, ApprovalRequest, Approver, Mode } from "../../kernel/approval.ts";
import type { AgentEvent } from "../../kernel/event.ts";
import type { AskUser } from "../../kernel/feature.ts";
import type { TurnResult } from "../../kernel/outcome.ts";
import { oneLine } from "../../util/escape.ts";
import { AgentHandle } from "../agent-handle.ts";
import { CommandTable, isInvocation } from "../commands/table.ts";
import type { FrontEnd } from "../commands/ui.ts";
import { KEYS } from "./controls.ts";
import type { Submission } from "./editor/editor.ts";
import { isPlan } from "./plan.ts";
import { Activity, TICK_MS } from "./status.ts";
import { readTurns, replay } from "./transcript/replay.ts";
import type { View } from "./view.ts";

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
  #work: AbortController | undefined;
  /** Withdraws the question that followed the last turn. */
  #offer = new AbortController();
  /** While the model's question is open, the next message answers it. */
  #answer: ((text: string) => void) | undefined;

  constructor(view: View, options: AgentOptions, quit: () => void) {
    const onEvent = (event: AgentEvent): void => {
      options.onEvent?.(event);
      this.#onEvent(event);
    };
    const approve: Approver = (request, { signal }) => this.#approve(request, signal);
    const askUser: AskUser = (question, choices, signal) => this.#askUser(question, choices, signal);
    const handle = new AgentHandle({ ...options, onEvent, approve }, { interactive: true, askUser });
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

  get awaitsAnswer(): boolean {
    return this.#answer !== undefined;
  }

  submit(text: string, typed = text): void {
    const submission = { text, typed };
    const isPrompt = !isInvocation(text) && !text.startsWith("!");
    this.#offer.abort();
    if (!this.#work) void this.work((signal) => this.#carryOut(submission, signal));
    else if (this.handle.isOpen && this.commands.runsAnytime(text)) {
      this.#carryOut(submission, new AbortController().signal).then(() => this.#refresh(), this.view.showError);
    } else if (isPrompt && this.#answer) this.#answer(text);
    else if (isPrompt && this.view.steers) void this.#steer(submission);
    else this.view.waiting.push(submission);
  }

  /** False if there was nothing left to stop. */
  interrupt(): boolean {
    if (!this.#work || this.#work.signal.aborted) return false;
    this.#work.abort();
    return true;
  }

  async setMode(mode: Mode): Promise<void> {
    await this.handle.configure({ mode });
    this.#refresh();
  }

  /** Does one thing under the spinner, and then starts on what has been waiting. */
  async work(task: (signal: AbortSignal) => Promise<void>, doing = "Working"): Promise<void> {
    const { view } = this;
    this.#work = new AbortController();
    const { signal } = this.#work;
    view.activity = new Activity(doing);
    const ticker = setInterval(() => view.dialogs.isOpen || view.screen.refresh(), TICK_MS);
    await task(signal).catch((error) => (signal.aborted ? view.ui.say("Interrupted.") : view.showError(error)));
    clearInterval(ticker);
    [this.#work, view.activity] = [undefined, undefined];
    this.#refresh();
    this.commands.reload().then(() => view.editor.refreshMenu(), view.showError);
    // Someone who stops the work wants to think again before more of it starts.
    const unsent = signal.aborted ? view.waiting.splice(0).map(({ text }) => text) : [];
    if (unsent.length > 0) view.editor.giveBack(unsent.join("\n"));
    const next = view.waiting.shift();
    if (next) this.submit(next.text, next.typed);
    else view.ringIfAway();
    setTimeout(collectGarbage, TICK_MS).unref(); // once the end has been drawn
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

  async #runTurn(submission: Submission, signal: AbortSignal): Promise<void> {
    const { view, handle } = this;
    await view.transcript.loadMarkdown();
    const turn = handle.agent.send(submission.text, { signal, attachments: view.editor.attachmentsOf(submission) });
    view.steers = !handle.options.attempts;
    const result = await turn.result;
    view.steers = false;
    if (view.waiting.length === 0 && result.status === "done")
      this.#followUp(submission.text, result).catch(view.showError);
  }

  /** No question here has to be answered: sending anything else withdraws it. */
  async #followUp(prompt: string, result: TurnResult): Promise<void> {
    this.#offer = new AbortController();
    const { signal } = this.#offer;
    const { agent } = this.handle;
    if (agent.status().mode !== "plan") return agent.offer(result, this.view.ui, signal);
    if (!isPlan(prompt, result.text)) return;
    const mode = await this.view.ui.confirm("Carry out this plan?", CARRY_OUT, signal);
    if (!mode) return;
    await this.setMode(mode);
    this.submit("Carry out the plan.");
  }

  /** A message that the turn never reads stays waiting, and is sent after it. */
  async #steer(submission: Submission): Promise<void> {
    const { waiting, transcript, editor } = this.view;
    const withdrawal = new AbortController();
    const message = { ...submission, withdraw: () => withdrawal.abort() };
    waiting.push(message);
    if (!(await this.handle.agent.steer(message.text, editor.attachmentsOf(message), withdrawal.signal))) return;
    if (waiting.includes(message)) waiting.splice(waiting.indexOf(message), 1);
    transcript.prompt(submission.typed);
  }

  async #runShell(command: string, signal: AbortSignal): Promise<void> {
    if (!command) throw new Error("Give a command after !, as in !git status.");
    await this.view.transcript.userCommand((lend) => this.handle.agent.runCommand(command, signal, lend));
  }

  async #approve(request: ApprovalRequest, signal: AbortSignal): Promise<Approval> {
    const approval = await this.view.askApproval(request, signal);
    if (!approval && !signal.aborted) this.interrupt();
    return approval ?? { decision: "deny" };
  }

  async #askUser(question: string, options: readonly string[], signal: AbortSignal): Promise<string | undefined> {
    /** Its reason is the answer. */
    const typed = new AbortController();
    this.#answer = (text) => typed.abort(text);
    const chosen = await this.view.askQuestion(question, options, AbortSignal.any([signal, typed.signal]));
    this.#answer = undefined;
    if (typed.signal.aborted) return String(typed.signal.reason);
    if (chosen === undefined) this.interrupt();
    return chosen;
  }

  #onEvent(event: AgentEvent): void {
    this.view.transcript.show(event);
    this.view.activity?.note(event);
    if (event.type === "request" || event.type === "message" || event.type === "compaction") this.#refresh();
    else this.view.screen.refresh();
  }

  #refresh(): void {
    if (this.handle.isOpen) this.view.agentStatus = this.handle.agent.status();
    for (const job of this.handle.runningJobs) if (!this.view.runningJobs.has(job)) void this.#watch(job);
    this.view.screen.refresh();
  }

  async #watch(job: Job): Promise<void> {
    const { runningJobs, ui, screen } = this.view;
    runningJobs.add(job);
    await job.ended;
    runningJobs.delete(job);
    screen.refresh();
    if (job.stopped) return;
    const news = `Job ${job.id} (${oneLine(job.command, 40)}) ended with exit status ${job.exitCode}.`;
    ui.say(`${news} /jobs ${job.id} shows its output.`, job.exitCode ? "warning" : "info");
  }
}
