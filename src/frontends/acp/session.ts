import type * as acp from "@agentclientprotocol/sdk";
import { openAgent } from "../../agent/agent.ts";
import type { AgentOptions } from "../../agent/api.ts";
import type { TurnResult } from "../../kernel/outcome.ts";
import { configOptionsOf, modesOf, reconfiguration } from "./choices.ts";
import { availableCommands, runOwnCommand } from "./commands.ts";
import { Narrator } from "./narrator.ts";
import { askPermission } from "./permission.ts";
import { promptFrom } from "./prompt.ts";

export interface Editor {
  client: acp.AgentContext;
  showsNotices: boolean;
}

/** One agent, as an editor sees it. */
export interface EditorSession {
  readonly id: string;
  /** The answer to the request that opened the session. Its commands follow. */
  introduce(): Promise<acp.LoadSessionResponse>;
  replay(): void;
  prompt(blocks: readonly acp.ContentBlock[], signal: AbortSignal): Promise<acp.StopReason>;
  choose(option: string, value: string): Promise<acp.SessionConfigOption[]>;
  cancel(): void;
  close(): Promise<void>;
}

export async function openEditorSession(options: AgentOptions, editor: Editor): Promise<EditorSession> {
  const { client, showsNotices } = editor;
  const running = new Set<AbortController>();
  // A write fails only once the editor has gone, and then the server closes every session.
  const send = (update: acp.SessionUpdate): void =>
    void client.notify("session/update", { sessionId, update }).catch(() => {});
  const narrator = new Narrator({ send, showsNotices, folder: options.cwd ?? "" });
  const agent = await openAgent({
    ...options,
    onEvent: (event) => narrator.tell(event),
    approve: (request, { signal }) =>
      askPermission(client, { sessionId, toolCall: narrator.calls.question(request) }, request, signal),
  });
  const { sessionId } = agent;

  function sendUsage(): void {
    const { context, contextWindow, costUsd } = agent.status();
    const used = Math.round(Object.values(context).reduce((sum, tokens) => sum + tokens, 0));
    const cost = costUsd ? { amount: costUsd, currency: "USD" } : undefined;
    send({ sessionUpdate: "usage_update", used, size: contextWindow, cost });
  }

  async function sendCommands(): Promise<void> {
    const commands = await availableCommands(agent).catch(() => undefined);
    if (commands) send({ sessionUpdate: "available_commands_update", availableCommands: commands });
  }

  async function answer(blocks: readonly acp.ContentBlock[], signal: AbortSignal): Promise<acp.StopReason> {
    const { text, attachments } = promptFrom(blocks);
    const report = await runOwnCommand(agent, text, signal);
    if (report === undefined) return stopReasonOf(await agent.send(text, { attachments, signal }).result, narrator);
    narrator.aside(report);
    return "end_turn";
  }

  const cancel = (): void => {
    for (const controller of running) controller.abort();
  };

  return {
    id: sessionId,
    async introduce() {
      const configOptions = await configOptionsOf(agent.status(), options);
      // An editor drops updates for a session that it has not yet been told of.
      setTimeout(sendCommands);
      return { modes: modesOf(agent.status()), configOptions };
    },
    replay() {
      narrator.replay(agent.entries());
      sendUsage();
    },
    async prompt(blocks, requestSignal) {
      const controller = new AbortController();
      const abort = (): void => controller.abort();
      requestSignal.addEventListener("abort", abort);
      running.add(controller);
      narrator.beginTurn();
      try {
        const reason = await answer(blocks, controller.signal);
        return controller.signal.aborted ? "cancelled" : reason;
      } catch (error) {
        if (controller.signal.aborted) return "cancelled";
        throw error;
      } finally {
        running.delete(controller);
        if (running.size === 0) narrator.endTurn();
        sendUsage();
        void sendCommands(); // an MCP server that has started since may have brought more
      }
    },
    async choose(option, value) {
      await agent.configure(reconfiguration(option, value));
      const configOptions = await configOptionsOf(agent.status(), options);
      // The mode is offered in two ways, and an editor may show either.
      if (option === "mode") send({ sessionUpdate: "current_mode_update", currentModeId: value });
      send({ sessionUpdate: "config_option_update", configOptions });
      return configOptions;
    },
    cancel,
    close() {
      cancel();
      return agent.close();
    },
  };
}

function stopReasonOf({ status, error, verification }: TurnResult, narrator: Narrator): acp.StopReason {
  if (verification?.weakenedTests.length) narrator.aside(`Weakened tests: ${verification.weakenedTests.join(", ")}`);
  switch (status) {
    case "aborted":
      return "cancelled";
    case "limit":
      narrator.aside(`Stopped: ${error}`);
      return "max_turn_requests";
    case "failed":
      throw new Error(error);
    case "unverified":
      narrator.aside(`Not done: the check still fails: ${verification?.command}`);
      return "end_turn";
    case "done":
      return "end_turn";
  }
}
