import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import type { SlashCommand } from "./command.ts";

export const inspect: SlashCommand = {
  name: "inspect",
  takes: "[file]",
  summary: "Write this session as a web page",
  anytime: true,
  async run({ agent, options: { env, apiKey }, say }, file) {
    const [first] = agent.entries();
    if (!first) return say("There is nothing to inspect yet.");
    const { writePage } = await import("../../../apps/inspect/write-page.ts");
    const cwd = agent.status().workspace;
    const warn = (text: string): void => say(text, "warning");
    const path = await writePage(
      { cwd, env, apiKey, session: agent.sessionId, warn },
      file ? resolve(cwd, file) : undefined,
    );
    say(`Open this in a browser:\n${pathToFileURL(path)}`);
  },
};
