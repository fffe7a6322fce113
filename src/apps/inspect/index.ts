import type { Subcommand } from "../../kernel/feature.ts";
import { ConfigError } from "../../util/errors.ts";
import { escapeControls } from "../../util/escape.ts";
import { EXIT } from "../../util/exit.ts";
import { FOLDER_FLAGS, parseFlags } from "../../util/flags.ts";
import { writePage } from "./write-page.ts";

export const inspect: Subcommand = {
  usage: `Usage: zencode inspect [ID] [--out FILE] [-C DIR]

Writes a session as one HTML page that works offline, and prints its path. The page shows each step's request and
reply, where the time and the tokens went, and what was changed. Keys are masked.

  ID          a session's id or the start of one; by default this folder's latest
  --out FILE  where to write; by default beside the sessions, outside the workspace`,

  async run(args) {
    const { values, positionals } = parseFlags(args, { ...FOLDER_FLAGS, out: { type: "string" } });
    const [session, extra] = positionals;
    if (extra !== undefined) throw new ConfigError(`zencode inspect takes one session, so not "${extra}" too.`);
    if (values.out?.trim() === "") throw new ConfigError("--out needs a value.");
    const warn = (text: string): void => void process.stderr.write(`Warning: ${escapeControls(text)}\n`);
    process.stdout.write(`${escapeControls(await writePage({ cwd: values.cwd, session, warn }, values.out))}\n`);
    return EXIT.done;
  },
};
