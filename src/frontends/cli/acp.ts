import type { Subcommand } from "../../kernel/feature.ts";
import { ConfigError } from "../../util/errors.ts";
import { parseFlags } from "../../util/flags.ts";
import { AGENT_FLAGS, agentOptionsFrom } from "./flags.ts";

export const acp: Subcommand = {
  usage: `Usage: zencode acp [OPTIONS]

Serves an editor, such as Zed, over the Agent Client Protocol on stdin and stdout. The options hold for every session.

  -m, --model PROVIDER/ID   with --base-url URL, --context-window N and --thinking LEVEL if needed
  --mode MODE               the mode that a session starts in
  --allow RULE, --deny RULE repeatable
  --trust                   trust the settings of every folder that the editor opens
  --verify CMD              a turn is done only when CMD passes
  --attempts N              try each prompt N times, and apply the best that passes
  --max-steps N             stop after N model replies in a turn
  --max-cost USD            stop once a session has spent this much`,

  async run(args) {
    const { values, positionals } = parseFlags(args, AGENT_FLAGS);
    if (positionals.length > 0) throw new ConfigError(`zencode acp takes no argument, such as "${positionals[0]}".`);
    const options = agentOptionsFrom(values);
    if (options.session?.resume !== undefined) {
      throw new ConfigError("With zencode acp the editor chooses the session, so leave out -c, -r and --fork.");
    }
    return (await import("../acp/server.ts")).serve(options);
  },
};
