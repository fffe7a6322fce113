import type { Approval, ApprovalRequest } from "../../core/approval.ts";
import { messageOf } from "../../core/errors.ts";
import type { AgentEvent } from "../../core/event.ts";
import type { AgentOptions } from "../../sdk/full.ts";
import { oneLine } from "../text/inert.ts";
import { AgentLink } from "./agent-link.ts";
import type { CommandContext, SlashCommand } from "./commands/command.ts";
import { commandContext } from "./commands/context.ts";
import { COMMANDS } from "./commands/table.ts";
import { offerCheck } from "./commands/verify.ts";
import { askApproval } from "./dialogs/approval.ts";
import type { Submission } from "./editor/editor.ts";
import { mentionedFiles } from "./editor/mentions.ts";
import { hideKeys } from "./editor/secrets.ts";
import { dim } from "./screen/style.ts";
import { footer } from "./status/footer.ts";
import type { Surroundings, Ui } from "./ui.ts";
import { Worker } from "./worker.ts";

/** A path, such as `/usr/bin/env is missing`, is a prompt and not a command. */
const SLASH_COMMAND = /^\/([\p{L}\p{N}_:.-]+)(?:\s+|$)/u;
const WAITING_SHOWN = 3;
const SUMMARY_LENGTH = 70;

/** Decides what each thing that the user sends means, and does it. */
export class Conversation {
  readonly link: AgentLink;
  readonly worker: Worker;
  /** The built-in commands, then those that the agent expands into a prompt. */
  readonly commands: SlashCommand[] = [...COMMANDS];
  readonly ui: Ui;
  readonly quit: () => void;
  /** Messages given to the running turn that it has not read yet. Undefined between turns. */
  #steering: Submission[] | undefined;
  #offer: AbortController | undefined;
  #offeredCheck = false;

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
    void this.link.opened.then(() => this.#listCommands());
  }

  /** Resolves to the names, in lower case, of the commands that come from files and servers. */
  async #listCommands(): Promise<string[]> {
    const found = this.link.isOpen ? await this.link.agent.commands() : [];
    const added = found
      .filter(({ name }) => !COMMANDS.some((own) => own.name === name.toLowerCase()))
      .map(
        ({ name, description }): SlashCommand => ({
          name: name.toLowerCase(),
          summary: oneLine(description, SUMMARY_LENGTH),
          run: ({ send }, argument) => send(`/${name} ${argument}`.trim()),
        }),
      )
      .filter(({ name }) => SLASH_COMMAND.test(`/${name}`));
    this.commands.splice(COMMANDS.length, this.commands.length, ...added);
    return added.map(({ name }) => name);
  }

  submit(submission: Submission): void {
    const { text, typed } = submission;
    const { transcript, editor } = this.ui;
    const [head = "", name] = SLASH_COMMAND.exec(text) ?? [];
    const lowered = name?.toLowerCase() ?? "";
    const command = this.commands.find((each) => each.name === lowered || each.aliases?.includes(lowered));
    const busy = this.worker.activity !== undefined;
    const atOnce = command?.anytime && this.link.isOpen;
    this.#offer?.abort();
    if (busy && !atOnce) {
      if (this.#steering && !name && !text.startsWith("!")) void this.#steer(submission, this.#steering);
      else this.worker.waiting.push(submission);
    } else {
      const work = async (signal: AbortSignal): Promise<void> => {
        // An MCP server's prompts may have come since the list was made.
        if (name && !command && !(await this.#listCommands()).includes(lowered)) {
          transcript.note(`There is no command /${name}. /help lists them.`, "warning");
          if (text.length > head.length) editor.giveBack(text);
          return;
        }
        transcript.prompt(typed);
        if (command) await command.run(this.context(signal), text.slice(head.length));
        else if (text.startsWith("!")) await this.#runCommand(text.slice(1).trim(), signal);
        else await this.send(text, signal, typed);
        this.link.refresh();
        await this.#listCommands();
      };
      if (busy) work(new AbortController().signal).catch((error) => transcript.note(messageOf(error), "error"));
      else void this.worker.run(work);
    }
  }

  context(signal: AbortSignal): CommandContext {
    return commandContext(this, signal);
  }

  /** Only an `@` in what was `typed` attaches a file: one in a long paste was not meant to. */
  async send(prompt: string, signal: AbortSignal, typed = prompt): Promise<void> {
    const { agent } = this.link;
    await this.ui.transcript.loadMarkdown();
    const attachments = mentionedFiles(typed, agent.status().workspace);
    const turn = agent.send(prompt, { signal, attachments });
    this.#steering = [];
    const { status, changedFiles } = await turn.result;
    const undelivered = this.#steering;
    this.#steering = undefined;
    const joined = (key: keyof Submission): string => undelivered.map((each) => each[key]).join("\n");
    if (undelivered.length > 0) this.worker.waiting.unshift({ text: joined("text"), typed: joined("typed") });
    if (status === "done" && agent.status().mode === "plan") void this.#offerToCarryOut();
    else if (status === "done" && changedFiles.length > 0 && this.worker.waiting.length === 0) this.#offerCheck();
  }

  surroundings(width: number): Surroundings {
    const { activity, waiting } = this.worker;
    const { status } = this.link;
    return {
      activity: activity?.rows(width) ?? [],
      waiting: [...(this.#steering ?? []), ...waiting]
        .slice(-WAITING_SHOWN)
        .map(({ typed }) => dim(`  ↳ ${oneLine(hideKeys(typed), width)}`)),
      footer: status ? footer(status, width) : "",
      placeholder: this.#steering
        ? "Type to steer it"
        : width < 50
          ? "Ask, or /help"
          : "Ask anything · / commands · @ files · ! shell",
    };
  }

  async #steer(submission: Submission, unread: Submission[]): Promise<void> {
    unread.push(submission);
    if (!(await this.link.agent.steer(submission.text))) return;
    unread.splice(unread.indexOf(submission), 1);
    this.ui.transcript.prompt(submission.typed);
  }

  async #runCommand(command: string, signal: AbortSignal): Promise<void> {
    const { transcript } = this.ui;
    if (!command) throw new Error("Give a command after !, as in !git status.");
    transcript.userCommand = true;
    try {
      transcript.result(await this.link.agent.runCommand(command, signal));
    } finally {
      transcript.userCommand = false;
    }
  }

  #offerCheck(): void {
    if (this.#offeredCheck) return;
    this.#offeredCheck = true;
    this.#offer = new AbortController();
    offerCheck(this.link.agent, this.ui, this.#offer.signal).catch((error) =>
      this.ui.transcript.note(messageOf(error), "error"),
    );
  }

  /** Sending anything else withdraws the offer. */
  async #offerToCarryOut(): Promise<void> {
    this.#offer = new AbortController();
    const choices = [
      { label: "Yes", detail: "in auto mode", value: "auto" },
      { label: "Yes, asking before each change", value: "ask" },
      { label: "No, keep planning", value: undefined },
    ] as const;
    const mode = await this.ui.confirm("Carry out this plan?", choices, this.#offer.signal);
    if (!mode) return;
    await this.link.configure({ mode });
    this.submit({ text: "Carry out the plan.", typed: "Carry out the plan." });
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
