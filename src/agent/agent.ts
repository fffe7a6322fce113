import { once } from "node:events";
import type { LendTerminal, Shell } from "../host/shell.ts";
import type { Mode } from "../kernel/approval.ts";
import type { Journal, UndoReport } from "../kernel/change.ts";
import { composeTurn } from "../kernel/compose.ts";
import type { AgentEvent } from "../kernel/event.ts";
import type { Command, Ui } from "../kernel/extension.ts";
import { type FeatureHost, serviceOf } from "../kernel/feature.ts";
import { userLoop } from "../kernel/loop.ts";
import { type Message, type Result, type Usage, userMessage } from "../kernel/message.ts";
import type { ContextUse, TurnInfo, TurnResult } from "../kernel/outcome.ts";
import type { Attachment } from "../kernel/seam.ts";
import type { Session } from "../kernel/session/session.ts";
import { contextUse } from "../kernel/tokens.ts";
import { commandsOf } from "../kernel/turn.ts";
import type { Agent, AgentOptions } from "./api.ts";
import { Inbox } from "./inbox.ts";
import { type Harness, type Inheritance, openWithFeatures } from "./open.ts";
import { checkAgentOptions, checkSendOptions } from "./options.ts";

export interface AgentStatus {
  workspace: string;
  model: string;
  mode: Mode;
  contextWindow: number;
  context: ContextUse;
  /** The whole session's. */
  usage: Usage;
  costUsd: number | null;
}

interface RewindOptions {
  /** Things go back to how they were before this turn began. */
  turn: number;
  restore: "code" | "conversation" | "both";
  dryRun?: boolean;
}

/** What ZenCode's own front ends can do beyond the published `Agent`. */
export interface FullAgent extends Agent {
  /** `signal` withdraws the message, if the turn has not read it yet. */
  steer(text: string, attachments?: readonly Attachment[], signal?: AbortSignal): Promise<boolean>;
  status(): AgentStatus;
  /** The conversation as the model now has it. */
  messages(): readonly Message[];
  turns(): TurnInfo[];
  /** The report is null when only the conversation goes back. */
  rewind(options: RewindOptions): Promise<UndoReport | null>;
  /** Runs a command that the user typed, as a turn of its own that can be undone, and shows the model its output. */
  runCommand(command: string, signal?: AbortSignal, lend?: LendTerminal): Promise<Result>;
  /** The features' slash commands. One that is not `anytime` waits for its place in line when it is run. */
  commands(): Promise<Command[]>;
  /** Lets the features put their questions after a turn. `signal` withdraws them. */
  offer(result: TurnResult, ui: Ui, signal: AbortSignal): Promise<void>;
  files(signal: AbortSignal): Promise<string[]>;
  readonly shell: Pick<Shell, "sandbox" | "jobs" | "sendToBackground">;
  /** Keeps `close` from ending the running jobs, if there are any, so that the next agent can have them. */
  handOver(): Inheritance | undefined;
}

export async function openAgent(options: AgentOptions, harness: Harness = {}): Promise<FullAgent> {
  checkAgentOptions(options);
  const inbox = new Inbox();
  function emit(event: AgentEvent): void {
    inbox.publish(event);
    // A listener's fault, thrown or rejected, must not end the turn.
    (async () => options.onEvent?.(event))().catch(() => {});
  }

  const { kernel, configure, handOver, close } = await openWithFeatures(options, harness, emit, () =>
    inbox.takeSteering(),
  );
  const { host, parts, stragglers } = kernel;
  const { session, model } = host.main;
  if (options.attempts) {
    const { attempts } = await import("../apps/attempts/index.ts");
    parts.unshift(await attempts(host, options).catch((error: unknown) => close().then(() => Promise.reject(error))));
  }
  const ended = userLoop(inbox, composeTurn(kernel)).then(close);

  /** Files go back only once nothing can still be writing them. */
  const whenStill = <T>(work: (signal: AbortSignal) => T | Promise<T>, given?: AbortSignal): Promise<T> =>
    inbox.queue(async (signal) => {
      // A call that never stops must not hold up close().
      if (stragglers.size > 0 && !signal.aborted) await Promise.race([Promise.all(stragglers), once(signal, "abort")]);
      if (stragglers.size > 0) throw new Error("The agent was closed while an interrupted call was still running.");
      return work(signal);
    }, given);
  const journal = (): Journal => serviceOf(host, "journal");

  function queued(command: Command): Command {
    if (!("run" in command) || command.anytime) return command;
    return { ...command, run: (argument, ui, signal) => whenStill((own) => command.run(argument, ui, own), signal) };
  }

  return {
    sessionId: session.id,
    send(text, sendOptions = {}) {
      if (typeof text !== "string" || !text.trim()) throw new TypeError("The prompt must be a string with text in it.");
      checkSendOptions(sendOptions);
      return inbox.send({ text, attachments: sendOptions.attachments ?? [] }, sendOptions.signal);
    },
    steer(text, attachments = [], withdrawn) {
      // What a feature must judge is sent as a turn of its own.
      if (!text.trim() || parts.some((part) => part.judgesPrompts)) return Promise.resolve(false);
      if (attachments.length === 0) return inbox.steer(userMessage("person", text), withdrawn);
      return inbox.steer((signal) => host.expand({ text, attachments }, signal), withdrawn);
    },
    entries: () => session.entries(),
    configure,
    compact: async ({ focus, signal } = {}) => inbox.queue((own) => serviceOf(host, "compact")(focus, own), signal),
    diff: (diffOptions = {}) => whenStill(() => journal().diff(diffOptions)),
    undo: (undoOptions = {}) => whenStill(() => journal().undo(undoOptions)),
    redo: (redoOptions = {}) => whenStill(() => journal().redo(redoOptions)),
    close() {
      inbox.close();
      return ended;
    },
    status: () => ({
      workspace: host.workspace,
      model: model().id,
      mode: host.mode(),
      contextWindow: model().contextWindow,
      context: contextUse(session),
      ...session.spent(),
    }),
    messages: () => session.messages(),
    turns: () => turnsOf(session),
    rewind: (rewindOptions) => whenStill(() => rewind(host, rewindOptions)),
    runCommand: (command, signal, lend) =>
      inbox.queue((own) => serviceOf(host, "runCommand")(command, own, lend), signal),
    commands: async () => (await commandsOf(kernel)).map(queued),
    async offer(result, ui, signal) {
      for (const part of parts) await part.offer?.(result, ui, signal);
    },
    shell: host.shell,
    handOver,
    async files(signal) {
      const { filesUnder } = await import("../host/walk.ts");
      return (await filesUnder(host.paths, host.workspace, signal)).files;
    },
  };
}

/** The turns that the conversation still holds, oldest first. */
function turnsOf(session: Session): TurnInfo[] {
  let turns: TurnInfo[] = [];
  for (const entry of session.records()) {
    if (entry.type === "turn_start") turns.push({ turn: entry.turn, title: entry.title, at: entry.at });
    if (entry.type === "rewind") turns = turns.filter(({ turn }) => turn < entry.target);
  }
  return turns;
}

async function rewind(host: FeatureHost, { turn, restore, dryRun }: RewindOptions): Promise<UndoReport | null> {
  const { session } = host.main;
  if (!turnsOf(session).some((known) => known.turn === turn)) throw new Error(`This conversation has no turn ${turn}.`);
  // Files go first, so that the note which tells the model about them is rewound with the rest.
  const report = restore === "conversation" ? null : await serviceOf(host, "journal").undoSince(turn, { dryRun });
  if (restore !== "code" && !dryRun) {
    session.append({ type: "rewind", target: turn });
    session.sync();
  }
  return report;
}
