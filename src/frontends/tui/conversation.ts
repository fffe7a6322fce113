import type { AgentOptions } from "../../agent/api.ts";
import type { Approval, ApprovalRequest } from "../../kernel/approval.ts";
import type { AgentEvent } from "../../kernel/event.ts";
import { mentionsIn } from "../../util/mentions.ts";
import { AgentLink } from "./agent-link.ts";
import { featureUi } from "./commands/changes.ts";
import { commandContext } from "./commands/command.ts";
import { CommandList, invocationIn } from "./commands/list.ts";
import { askApproval } from "./dialogs/approval.ts";
import type { Submission } from "./editor/editor.ts";
import { Offers } from "./offers.ts";
import type { Status, Ui } from "./ui.ts";
import { Worker } from "./worker.ts";

/** Decides what each thing that the user sends means, and does it. */
export class Conversation {
  readonly link: AgentLink;
  readonly worker: Worker;
  readonly commands: CommandList;
  readonly ui: Ui;
  readonly quit: () => void;
  readonly #offers: Offers;
  /** Messages given to the running turn that it has not read yet. Undefined between turns. */
  #steering: Submission[] | undefined;

  constructor(ui: Ui, options: AgentOptions, quit: () => void) {
    this.ui = ui;
    this.quit = quit;
    this.worker = new Worker(ui, (submission) => this.submit(submission));
    this.link = new AgentLink({
      ...options,
      onEvent: (event) => {
        options.onEvent?.(event);
        this.#onEvent(event);
      },
      approve: (request, { signal }) => this.#approve(request, signal),
    });
    this.commands = new CommandList(this.link, () => ui.editor.completion.commandsChanged());
    this.#offers = new Offers(ui, this.link, (text) => this.submit({ text, typed: text }));
    this.link.opened.then(() => this.commands.reload()).catch(ui.showError);
  }

  submit(submission: Submission): void {
    const invocation = invocationIn(submission.text);
    const isPrompt = !invocation && !submission.text.startsWith("!");
    const runsAnytime = invocation && this.link.isOpen && this.commands.find(invocation.name)?.anytime;
    this.#offers.withdraw();
    if (!this.worker.activity) void this.worker.run((signal) => this.#carryOut(submission, signal));
    else if (runsAnytime) this.#carryOut(submission, new AbortController().signal).catch(this.ui.showError);
    else if (isPrompt && this.#steering) void this.#steer(submission, this.#steering);
    else this.worker.waiting.push(submission);
  }

  /** Runs a turn. Only an `@` in what was `typed` attaches a file: one in a long paste was not meant to. */
  async send({ text, typed }: Submission, signal: AbortSignal): Promise<void> {
    await this.ui.transcript.loadMarkdown();
    const turn = this.link.agent.send(text, { signal, attachments: mentionsIn(typed) });
    this.#steering = [];
    const result = await turn.result;
    const undelivered = this.#steering;
    this.#steering = undefined;
    const { waiting } = this.worker;
    const joined = (key: keyof Submission): string => undelivered.map((each) => each[key]).join("\n");
    if (undelivered.length > 0) waiting.unshift({ text: joined("text"), typed: joined("typed") });
    if (waiting.length === 0)
      this.#offers.follow(result, featureUi(commandContext(this, signal))).catch(this.ui.showError);
  }

  status(): Status {
    return {
      agent: this.link.status,
      activity: this.worker.activity,
      waiting: [...(this.#steering ?? []), ...this.worker.waiting].map(({ typed }) => typed),
      steers: this.#steering !== undefined && !this.link.options.attempts,
    };
  }

  async #carryOut(submission: Submission, signal: AbortSignal): Promise<void> {
    const { text, typed } = submission;
    const { transcript, editor } = this.ui;
    const invocation = invocationIn(text);
    // An MCP server's prompts may have come since the list was made.
    if (invocation && !this.commands.find(invocation.name)) await this.commands.reload();
    const command = invocation && this.commands.find(invocation.name);
    if (invocation && !command) {
      transcript.note(`There is no command /${invocation.name}. /help lists them.`, "warning");
      if (invocation.argument) editor.giveBack(text);
      return;
    }
    transcript.prompt(typed);
    if (command) await command.run(commandContext(this, signal), invocation.argument);
    else if (text.startsWith("!")) await this.#runShell(text.slice(1).trim(), signal);
    else await this.send(submission, signal);
    this.link.refresh();
    await this.commands.reload();
  }

  async #steer(submission: Submission, unread: Submission[]): Promise<void> {
    unread.push(submission);
    if (!(await this.link.agent.steer(submission.text, mentionsIn(submission.typed)))) return;
    unread.splice(unread.indexOf(submission), 1);
    this.ui.transcript.prompt(submission.typed);
  }

  async #runShell(command: string, signal: AbortSignal): Promise<void> {
    if (!command) throw new Error("Give a command after !, as in !git status.");
    await this.ui.transcript.userCommand(() => this.link.agent.runCommand(command, signal));
  }

  async #approve(request: ApprovalRequest, signal: AbortSignal): Promise<Approval> {
    this.ui.ringIfAway();
    const approval = await askApproval(this.ui, request, signal);
    if (!approval && !signal.aborted) this.worker.interrupt();
    return approval ?? { decision: "deny" };
  }

  #onEvent(event: AgentEvent): void {
    this.ui.transcript.show(event);
    this.worker.activity?.note(event);
    if (event.type === "request" || event.type === "message" || event.type === "compaction") this.link.refresh();
    this.ui.screen.refresh();
  }
}
