import * as acp from "@agentclientprotocol/sdk";
import type { AgentOptions, Reconfiguration } from "../../agent/api.ts";
import { type Approval, type ApprovalRequest, MODES } from "../../kernel/approval.ts";
import type { TurnResult } from "../../kernel/outcome.ts";
import { messageOf } from "../../util/errors.ts";
import { spelledOut } from "../../util/escape.ts";
import { capitalised } from "../../util/words.ts";
import { AgentHandle, tokensInUse } from "../agent-handle.ts";
import { MODE_MEANINGS } from "../commands/built-in.ts";
import { CommandTable } from "../commands/table.ts";
import { type FrontEndUi, textUi } from "../commands/ui.ts";
import { openModels } from "../models.ts";
import { Narrator } from "./narrator.ts";
import { invalid, promptFrom } from "./prompt.ts";

const MODE_CHOICES = MODES.map((id) => ({ id, name: capitalised(id), description: capitalised(MODE_MEANINGS[id]) }));

/** One agent, as an editor sees it. */
export class EditorSession {
  id = "";
  readonly #client: acp.AgentContext;
  readonly #hasForms: boolean;
  readonly #handle: AgentHandle;
  readonly #narrator: Narrator;
  readonly #ui: FrontEndUi;
  readonly #commands: CommandTable;
  /** Replaced when it has fired. */
  #cancellation = new AbortController();
  #running = 0;

  constructor(options: AgentOptions, client: acp.AgentContext, capabilities: acp.ClientCapabilities | undefined) {
    this.#client = client;
    this.#hasForms = Boolean(capabilities?.elicitation?.form);
    const showsNotices = Boolean(capabilities?.session?.notices);
    this.#narrator = new Narrator((update) => this.#send(update), options.cwd ?? "", showsNotices);
    this.#handle = new AgentHandle(
      {
        ...options,
        onEvent: (event) => this.#narrator.tell(event),
        approve: (request, { signal }) => this.#askApproval(request, signal),
      },
      { askUser: this.#hasForms ? (...question) => this.#askQuestion(...question) : undefined },
    );
    this.#ui = textUi(
      (text) => this.#narrator.aside(text),
      (title, labels) => this.#askChoice(title, labels),
    );
    this.#commands = new CommandTable({ handle: this.#handle, ui: this.#ui });
  }

  async open(): Promise<void> {
    await this.#handle.open();
    this.id = this.#handle.agent.sessionId;
  }

  /** The answer to the request that opened the session. Its commands follow. */
  async introduce(): Promise<acp.LoadSessionResponse> {
    const configOptions = await this.#configOptions();
    // An editor drops updates for a session that it has not yet been told of.
    setTimeout(() => this.#sendCommands());
    return { modes: { currentModeId: this.#handle.agent.status().mode, availableModes: MODE_CHOICES }, configOptions };
  }

  replay(): void {
    this.#narrator.replay(this.#handle.agent);
    this.#sendUsage();
  }

  async prompt(blocks: readonly acp.ContentBlock[], request: AbortSignal): Promise<acp.StopReason> {
    const signal = AbortSignal.any([request, this.#cancellation.signal]);
    this.#running++;
    this.#narrator.beginTurn();
    try {
      const { text, attachments } = promptFrom(blocks);
      if (await this.#runCommand(text, signal)) return signal.aborted ? "cancelled" : "end_turn";
      const reason = stopReasonOf(await this.#handle.agent.send(text, { attachments, signal }).result);
      return signal.aborted ? "cancelled" : reason;
    } catch (error) {
      if (signal.aborted) return "cancelled";
      throw error;
    } finally {
      if (--this.#running === 0) this.#narrator.endTurn();
      this.#sendUsage();
      void this.#sendCommands(); // an MCP server that has started since may have brought more
    }
  }

  async choose(option: string, value: string): Promise<acp.SessionConfigOption[]> {
    await this.#handle.configure(reconfiguration(option, value));
    return this.#sendChoices(option === "mode");
  }

  cancel(): void {
    this.#cancellation.abort();
    this.#cancellation = new AbortController();
  }

  close(): Promise<void> {
    this.cancel();
    return this.#handle.close();
  }

  /** False if the text is a prompt for the model. */
  async #runCommand(text: string, signal: AbortSignal): Promise<boolean> {
    try {
      const action = await this.#commands.actionFor(text);
      if (!action) return false;
      const before = this.#handle.agent.status();
      await action(signal);
      const { mode, model } = this.#handle.agent.status();
      if (mode !== before.mode || model !== before.model) await this.#sendChoices(mode !== before.mode);
    } catch (error) {
      if (!signal.aborted) this.#ui.say(messageOf(error), "error");
    }
    return true;
  }

  async #askApproval(request: ApprovalRequest, signal: AbortSignal): Promise<Approval> {
    const { always } = request;
    const standing = always && spelledOut(`Always allow ${always.rules.join(" and ")} ${always.scope}`);
    const options: acp.PermissionOption[] = [
      { optionId: "once", kind: "allow_once", name: "Allow once" },
      ...(standing ? [{ optionId: "always", kind: "allow_always", name: standing } as const] : []),
      { optionId: "reject", kind: "reject_once", name: "Reject" },
    ];
    const { outcome } = await this.#client.request(
      "session/request_permission",
      { sessionId: this.id, toolCall: this.#narrator.question(request), options },
      { cancellationSignal: signal, stopWaitingOnCancel: true },
    );
    const chosen = outcome.outcome === "selected" ? outcome.optionId : undefined;
    return { decision: chosen === "once" || chosen === "always" ? chosen : "deny" };
  }

  /** Not put as a permission, which an editor may be set to answer by itself. With no forms, it is only shown. */
  async #askChoice(title: string, labels: readonly string[]): Promise<number | undefined> {
    if (!this.#hasForms) {
      this.#ui.say([title, ...labels, "This editor cannot ask. Put your choice after the command."].join("\n"));
      return undefined;
    }
    const oneOf = labels.map((label, index) => ({ const: String(index), title: label }));
    const form = { properties: { choice: { type: "string", title, oneOf } }, required: ["choice"] };
    const { choice } = await this.#askForm(title, form, this.#cancellation.signal);
    return choice === undefined ? undefined : Number(choice);
  }

  async #askQuestion(question: string, options: readonly string[], signal: AbortSignal): Promise<string> {
    const oneOf = options.map((option) => ({ const: option, title: option }));
    const properties = {
      ...(options.length > 0 && { choice: { type: "string", title: "Choose one", oneOf } }),
      answer: { type: "string", title: "Your own answer" },
    };
    const { choice, answer } = await this.#askForm(question, { properties }, signal);
    return [choice, answer].filter(Boolean).join("\n");
  }

  /** The fields that the user filled in: none if they declined. */
  async #askForm(message: string, form: acp.ElicitationSchema, signal: AbortSignal): Promise<Record<string, unknown>> {
    const answer = await this.#client.request(
      "elicitation/create",
      { sessionId: this.id, mode: "form", message, requestedSchema: { type: "object", ...form } },
      { cancellationSignal: signal, stopWaitingOnCancel: true },
    );
    return (acp.CreateElicitationResponse.isAccept(answer) && answer.content) || {};
  }

  /** The models offered are the one in use and those of each provider that has a key. */
  async #configOptions(): Promise<acp.SessionConfigOption[]> {
    const ready = await (await openModels(this.#handle.options)).ready();
    const { mode, model } = this.#handle.agent.status();
    const models = [...new Set([model, ...ready.map(({ id }) => id)])].map((value) => ({ value, name: value }));
    const modes = MODE_CHOICES.map(({ id, ...words }) => ({ value: id, ...words }));
    return [
      { id: "mode", category: "mode", name: "Mode", type: "select", currentValue: mode, options: modes },
      { id: "model", category: "model", name: "Model", type: "select", currentValue: model, options: models },
    ];
  }

  async #sendChoices(withMode: boolean): Promise<acp.SessionConfigOption[]> {
    const configOptions = await this.#configOptions();
    // The mode is offered in two ways, and an editor may show either.
    if (withMode) this.#send({ sessionUpdate: "current_mode_update", currentModeId: this.#handle.agent.status().mode });
    this.#send({ sessionUpdate: "config_option_update", configOptions });
    return configOptions;
  }

  async #sendCommands(): Promise<void> {
    const commands = await this.#commands.reload().catch(() => this.#commands.all);
    const availableCommands = commands.map(({ name, summary, takes }) => ({
      name,
      description: summary,
      input: takes ? { hint: takes } : undefined,
    }));
    if (this.#handle.isOpen) this.#send({ sessionUpdate: "available_commands_update", availableCommands });
  }

  #sendUsage(): void {
    if (!this.#handle.isOpen) return;
    const status = this.#handle.agent.status();
    const cost = status.costUsd ? { amount: status.costUsd, currency: "USD" } : undefined;
    const used = Math.round(tokensInUse(status));
    this.#send({ sessionUpdate: "usage_update", used, size: status.contextWindow, cost });
  }

  /** A write fails only once the editor has gone, and then the server closes every session. */
  #send(update: acp.SessionUpdate): void {
    this.#client.notify("session/update", { sessionId: this.id, update }).catch(() => {});
  }
}

function stopReasonOf({ status, error }: TurnResult): acp.StopReason {
  if (status === "failed") throw new Error(error);
  if (status === "aborted") return "cancelled";
  return status === "limit" ? "max_turn_requests" : "end_turn";
}

function reconfiguration(option: string, value: string): Reconfiguration {
  if (option === "model") return { model: value };
  if (option !== "mode") throw invalid(`the options are mode and model, not "${option}".`);
  const mode = MODES.find((known) => known === value);
  if (!mode) throw invalid(`the modes are ${MODES.join(", ")}, not "${value}".`);
  return { mode };
}
