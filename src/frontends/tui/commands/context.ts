import type { AgentLink } from "../agent-link.ts";
import { replay } from "../transcript/replay.ts";
import type { Ui } from "../ui.ts";
import type { CommandContext, SlashCommand } from "./command.ts";

interface Parts {
  ui: Ui;
  link: AgentLink;
  commands: readonly SlashCommand[];
  send(prompt: string, signal: AbortSignal): Promise<void>;
  quit(): void;
}

export function commandContext(parts: Parts, signal: AbortSignal): CommandContext {
  const { ui, link, commands, quit } = parts;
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
    commands,
    signal,
    quit,
    pick: ui.pick.bind(ui),
    confirm: ui.confirm.bind(ui),
    ask: ui.ask.bind(ui),
    say: (text, level) => ui.transcript.note(text, level),
    print: (rows) => ui.transcript.block(rows),
    send: (prompt) => parts.send(prompt, signal),
    setDraft: (text) => ui.editor.giveBack(text),
    configure: (changes) => link.configure(changes),
    switchSession: (session) => link.switchTo(session),
    replay: () => replay(link.agent.messages(), ui.transcript),
  };
}
