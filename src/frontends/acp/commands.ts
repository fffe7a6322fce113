import type { AvailableCommand } from "@agentclientprotocol/sdk";
import type { FullAgent } from "../../agent/agent.ts";
import type { Direction } from "../../kernel/change.ts";
import { describeReport } from "../../util/change-report.ts";

interface OwnCommand extends AvailableCommand {
  /** Resolves to what the user is told. */
  run(agent: FullAgent, argument: string, signal: AbortSignal): Promise<string>;
}

const OWN: readonly OwnCommand[] = [
  reversal("undo", "Take back the last turn's file changes"),
  reversal("redo", "Make the undone changes again"),
  {
    name: "compact",
    description: "Summarise the conversation to free context",
    input: { hint: "what to keep in focus" },
    async run(agent, focus, signal) {
      await agent.compact({ focus: focus || undefined, signal });
      return ""; // its events say how it went
    },
  },
];

function reversal(direction: Direction, description: string): OwnCommand {
  return {
    name: direction,
    description,
    async run(agent, argument) {
      if (argument) return `/${direction} takes nothing after it, so nothing was changed.`;
      const report = await agent[direction]();
      const title = agent.turns().find(({ turn }) => turn === report.turn)?.title;
      return describeReport(report, { direction, preview: false, title }).join("\n");
    },
  };
}

export async function availableCommands(agent: FullAgent): Promise<AvailableCommand[]> {
  const custom = (await agent.commands()).filter((command) => "expand" in command && !ownCommand(command.name));
  return [
    ...OWN.map(({ name, description, input }) => ({ name, description, input })),
    ...custom.map(({ name, summary }) => ({ name, description: summary, input: { hint: "arguments" } })),
  ];
}

/** Undefined if the text is a prompt for the model. */
export function runOwnCommand(agent: FullAgent, text: string, signal: AbortSignal): Promise<string> | undefined {
  const [, name = "", argument = ""] = /^\/(\S+)(.*)$/s.exec(text) ?? [];
  return ownCommand(name)?.run(agent, argument.trim(), signal);
}

function ownCommand(name: string): OwnCommand | undefined {
  return OWN.find((command) => command.name === name.toLowerCase());
}
