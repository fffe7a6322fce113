import type { FullAgent } from "../../../agent/agent.ts";
import type { AgentOptions } from "../../../agent/api.ts";
import type { Changes } from "../agent-link.ts";
import type { Conversation } from "../conversation.ts";
import { replay } from "../transcript/replay.ts";
import type { Ui } from "../ui.ts";

export interface SlashCommand {
  /** Without the slash, in lower case. */
  name: string;
  aliases?: readonly string[];
  /** What may follow the name, as /help shows it. */
  takes?: string;
  summary: string;
  /** It can run in the middle of a turn. Any other command waits for the turn to end. */
  anytime?: boolean;
  /** What it throws is shown as an error. */
  run(context: CommandContext, argument: string): void | Promise<void>;
}

/** `pick`, `confirm` and `ask` resolve to undefined when the user backs out. */
export interface CommandContext extends Pick<Ui, "pick" | "confirm" | "ask"> {
  readonly agent: FullAgent;
  /** What the agent was opened with, and the user's changes since. */
  readonly options: AgentOptions;
  readonly commands: readonly SlashCommand[];
  /** Fires on Esc. */
  readonly signal: AbortSignal;
  readonly width: number;
  /** Any text. It is made safe, and wrapped. */
  say(text: string, level?: "info" | "warning" | "error"): void;
  /** Rows that are styled and safe already. */
  print(rows: readonly string[]): void;
  /** Runs a turn. */
  send(prompt: string): Promise<void>;
  setDraft(text: string): void;
  configure(changes: Changes): Promise<void>;
  /** Closes the agent and opens another. */
  switchSession(session: NonNullable<AgentOptions["session"]>): Promise<void>;
  /** Shows the end of the conversation again. */
  replay(): Promise<void>;
  quit(): void;
}

export function commandContext(conversation: Conversation, signal: AbortSignal): CommandContext {
  const { ui, link, commands, quit } = conversation;
  return {
    get agent() {
      return link.agent;
    },
    get options() {
      return link.options;
    },
    get width() {
      return ui.screen.width;
    },
    commands: commands.all,
    signal,
    quit,
    pick: ui.pick.bind(ui),
    confirm: ui.confirm.bind(ui),
    ask: ui.ask.bind(ui),
    say: (text, level) => ui.transcript.note(text, level),
    print: (rows) => ui.transcript.block(rows),
    send: (text) => conversation.send({ text, typed: text }, signal),
    setDraft: (text) => ui.editor.giveBack(text),
    configure: (changes) => link.configure(changes),
    switchSession: (session) => link.switchTo(session),
    replay: () => replay(link.agent, ui.transcript),
  };
}
