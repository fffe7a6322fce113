import { once } from "node:events";
import { compactNow } from "../features/compaction/index.ts";
import { workspaceFiles } from "../features/files/index.ts";
import type { LoginOptions, ServerStatus } from "../features/mcp/types.ts";
import type { JobInfo } from "../host/shell.ts";
import type { Mode } from "../kernel/approval.ts";
import type { UndoReport } from "../kernel/change.ts";
import { composeTurn } from "../kernel/compose.ts";
import type { AgentEvent } from "../kernel/event.ts";
import { userLoop } from "../kernel/loop.ts";
import { type Message, type Result, type Usage, userMessage } from "../kernel/message.ts";
import { preparePrompt } from "../kernel/prompt.ts";
import type { ContextUse, TurnInfo } from "../kernel/session-info.ts";
import { contextUse } from "../kernel/tokens.ts";
import { maskAll } from "../permissions/mask.ts";
import type { Agent, AgentOptions } from "./api.ts";
import type { Checks } from "./checks.ts";
import { EventQueue } from "./event-queue.ts";
import { Inbox } from "./inbox.ts";
import { type Harness, openRuntime } from "./open-runtime.ts";
import { checkAgentOptions, checkSendOptions } from "./option-kinds.ts";
import { type RewindOptions, rewind, turnsOf } from "./rewind.ts";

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

/** What ZenCode's own front ends can do beyond the published `Agent`. */
export interface FullAgent extends Agent {
  steer(text: string, attachments?: readonly string[]): Promise<boolean>;
  status(): AgentStatus;
  /** The conversation as the model now has it. */
  messages(): readonly Message[];
  turns(): TurnInfo[];
  /** The report is null when only the conversation goes back. */
  rewind(options: RewindOptions): Promise<UndoReport | null>;
  /** Runs a command that the user typed, as a turn of its own that can be undone, and shows the model its output. */
  runCommand(command: string, signal?: AbortSignal): Promise<Result>;
  checks(): Promise<Checks>;
  jobs(): readonly JobInfo[];
  /** What `send` expands when a prompt is `/NAME ARGUMENTS`: custom commands, skills and the like. */
  commands(): Promise<readonly { name: string; description: string }[]>;
  mcp(): Promise<ServerStatus[]>;
  mcpRestart(name: string, signal: AbortSignal): Promise<void>;
  mcpLogIn(name: string, options: LoginOptions): Promise<void>;
  files(signal: AbortSignal): Promise<string[]>;
}

export async function openAgent(options: AgentOptions, harness: Harness = {}): Promise<FullAgent> {
  checkAgentOptions(options);
  let turnEvents: EventQueue | undefined;
  function emit(event: AgentEvent): void {
    turnEvents?.push(event);
    // A listener's fault, thrown or rejected, must not end the turn.
    (async () => options.onEvent?.(event))().catch(() => {});
  }

  const { runtime, mcp, configure, close } = await openRuntime(options, harness, emit);
  const { session, journal } = runtime;
  const inbox = new Inbox();
  const turn = options.attempts
    ? await (await import("../apps/attempts/turn.ts")).composeAttempts(runtime, options).catch(async (error) => {
        await close();
        throw error;
      })
    : composeTurn(runtime, mcp, () => maskAll(inbox.takeSteering(), runtime.keys.values()));
  const ended = userLoop(inbox, (errand, signal) => errand(signal)).then(close);

  /** Files go back only once nothing can still be writing them. */
  const whenStill = async <T>(work: () => Promise<T>): Promise<T> =>
    inbox.queue(async (closing) => {
      // A call that never stops must not hold up close().
      if (runtime.stragglers.size > 0 && !closing.aborted)
        await Promise.race([Promise.all(runtime.stragglers), once(closing, "abort")]);
      if (runtime.stragglers.size > 0)
        throw new Error("The agent was closed while an interrupted call was still running.");
      return work();
    });

  return {
    sessionId: session.id,
    send(prompt, sendOptions = {}) {
      if (typeof prompt !== "string" || !prompt.trim())
        throw new TypeError("The prompt must be a string with text in it.");
      checkSendOptions(sendOptions);
      const { signal, attachments = [] } = sendOptions;
      const events = new EventQueue();
      const result = inbox.queue(async (own) => {
        turnEvents = events;
        const outcome = await turn({ text: prompt, attachments }, own);
        turnEvents = undefined;
        events.end();
        return outcome;
      }, signal);
      return { result, [Symbol.asyncIterator]: () => events[Symbol.asyncIterator]() };
    },
    steer(text, attachments = []) {
      // What a hook must judge is sent as a turn of its own.
      if (!text.trim() || runtime.hooks?.judgesPrompts) return Promise.resolve(false);
      if (attachments.length === 0) return inbox.steer(userMessage("person", text));
      return inbox.steer((signal) => preparePrompt(runtime, { text, attachments }, signal));
    },
    entries: () => session.entries(),
    configure,
    compact: async ({ focus, signal } = {}) => inbox.queue((own) => compactNow(runtime, focus, own), signal),
    diff: (diffOptions = {}) => whenStill(() => journal.diff(diffOptions)),
    undo: (undoOptions = {}) => whenStill(() => journal.undo(undoOptions)),
    redo: (redoOptions = {}) => whenStill(() => journal.redo(redoOptions)),
    close() {
      inbox.close();
      return ended;
    },
    status: () => ({
      workspace: runtime.paths.workspace,
      model: runtime.model().id,
      mode: runtime.mode(),
      contextWindow: runtime.model().contextWindow,
      context: contextUse(session),
      ...session.spent(),
    }),
    messages: () => session.messages(),
    turns: () => turnsOf(session),
    rewind: (rewindOptions) => whenStill(() => rewind(runtime, rewindOptions)),
    runCommand: async (command, signal) =>
      inbox.queue(
        async (own) => (await import("../features/shell/user-command.ts")).runUserCommand(runtime, command, own),
        signal,
      ),
    commands: () => runtime.commands(),
    mcp: mcp.status,
    mcpRestart: mcp.restart,
    mcpLogIn: mcp.logIn,
    checks: async () => (await import("./checks.ts")).checksOf(runtime, inbox),
    jobs: () => runtime.shell.jobs(),
    files: (signal) => workspaceFiles(runtime, signal),
  };
}
