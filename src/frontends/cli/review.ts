import { openAgent } from "../../agent/agent.ts";
import { withoutFeatures } from "../../agent/project.ts";
import { locate } from "../../host/paths.ts";
import { openScratch } from "../../host/scratch.ts";
import type { AgentEvent } from "../../kernel/event.ts";
import { type Subcommand, turnedOff } from "../../kernel/feature.ts";
import { ConfigError } from "../../util/errors.ts";
import { EXIT, stopOn } from "../../util/exit.ts";
import { FOLDER_FLAGS } from "../../util/flags.ts";
import { print, printError } from "../../util/print.ts";
import { textUi } from "../commands/ui.ts";
import { eventDescriber } from "../describe.ts";
import { AGENT_FLAGS, agentOptionsFrom, MODEL_FLAGS } from "./flags.ts";

const { deny, "max-steps": maxSteps, "max-cost": maxCost } = AGENT_FLAGS;
const FLAGS = { ...MODEL_FLAGS, ...FOLDER_FLAGS, deny, "max-steps": maxSteps, "max-cost": maxCost };

export const review: Subcommand<typeof FLAGS> = {
  takes: ["[REF]"],
  about: `Has a model that can only read look for bugs in what is not committed, or in all that has changed since REF.
Each finding starts with its file and line.`,
  flags: FLAGS,
  async run({ values, positionals: [ref = "", ...others] }) {
    if (others.length > 0)
      throw new ConfigError("zencode review takes one branch or commit. To send a prompt, put it in quotes.");
    const describe = eventDescriber();
    function onEvent(event: AgentEvent): void {
      const line = event.type === "activity" && !event.total ? undefined : describe(event);
      if (line) printError(line);
    }
    const stop = stopOn("SIGINT", "SIGTERM", "SIGHUP");
    // A review is no session, and must not become the one that --continue and undo take.
    const scratch = openScratch(locate(values.cwd));
    const agent = await openAgent(
      { ...agentOptionsFrom(values), onEvent },
      {
        paths: (paths) => ({ ...paths, projectDir: scratch.path }),
        // A command file of the same name would take the reviewer's place.
        settings: (settings) => withoutFeatures(settings, ["skills", "mcp"]),
      },
    );
    try {
      const command = (await agent.commands()).find(({ name }) => name === "review");
      if (!command || !("run" in command)) throw turnedOff("review");
      const ui = textUi(print, async () => undefined);
      await command.run(ref, ui, stop.signal);
    } catch (error) {
      if (!stop.signal.aborted) throw error;
    } finally {
      await agent.close();
    }
    return stop.exitStatus() ?? EXIT.done;
  },
};
