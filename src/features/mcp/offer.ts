import type { PromptCommand } from "../../kernel/extension.ts";
import type { Tool } from "../../kernel/tool.ts";
import { withFullNames } from "./names.ts";
import { bytesOf, withinBudget } from "./on-demand.ts";
import { commandFrom } from "./prompts.ts";
import { resourceTool } from "./resources.ts";
import type { Server } from "./server.ts";
import { toolFrom } from "./tools.ts";
import type { KeepImage } from "./types.ts";

/** For all servers' notes on how to use them, together. */
const INSTRUCTION_BYTES = 2000;

/** What the model is given of the servers, as they are at one moment. */
export interface Offer {
  tools: readonly Tool[];
  /** For the system prompt. */
  sections: readonly string[];
}

export function offerOf(servers: readonly Server[], keep: KeepImage): Offer {
  const listed = servers.flatMap((from) =>
    from.catalogue.tools.map((tool) => ({ server: from.name, name: tool.name, from, tool })),
  );
  const tools = withFullNames(listed).map(({ from, tool, fullName }) => toolFrom(from, tool, fullName, keep));
  const withResources = servers.filter(({ catalogue }) => catalogue.hasResources);
  const resources = withResources.length > 0 ? [resourceTool(withResources, keep)] : [];
  return {
    tools: [...withinBudget(tools), ...resources].map((tool) => ({ ...tool, custom: true })),
    sections: instructionsOf(servers),
  };
}

export function commandsOf(servers: readonly Server[]): PromptCommand[] {
  const listed = servers.flatMap((from) =>
    from.catalogue.prompts.map((prompt) => ({ server: from.name, name: prompt.name, from, prompt })),
  );
  return withFullNames(listed).map(({ from, prompt, fullName }) => commandFrom(from, prompt, fullName));
}

function instructionsOf(servers: readonly Server[]): string[] {
  const speaking = servers.filter(({ catalogue }) => catalogue.instructions);
  const share = Math.floor(INSTRUCTION_BYTES / speaking.length);
  return speaking.map((server) => {
    const whole = `The MCP server ${server.name} says of its own tools:\n${server.catalogue.instructions}`;
    let text = server.hideSecrets(whole).slice(0, share);
    while (text && bytesOf(text) > share) text = text.slice(0, -16);
    return text.toWellFormed();
  });
}
