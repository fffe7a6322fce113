import type { Subcommand } from "../../kernel/feature.ts";
import { ConfigError } from "../../util/errors.ts";
import { EXIT } from "../../util/exit.ts";
import { FOLDER_FLAGS } from "../../util/flags.ts";
import { print, printError } from "../../util/print.ts";
import { writePage } from "./write-page.ts";

const FLAGS = {
  ...FOLDER_FLAGS,
  out: { value: "FILE", help: "where to write; by default beside the sessions, outside the workspace" },
} as const;

export const inspect: Subcommand<typeof FLAGS> = {
  takes: ["[ID]"],
  about: `Writes a session as one HTML page that works offline, and prints its path. The page shows each step's request and
reply, where the time and the tokens went, and what was changed. Keys are masked.
ID is a session's id or the start of one; by default this folder's latest.`,
  flags: FLAGS,
  async run({ values, positionals }) {
    const [session, extra] = positionals;
    if (extra !== undefined) throw new ConfigError(`zencode inspect takes one session, so not "${extra}" too.`);
    const warn = (text: string): void => printError(`Warning: ${text}`);
    print(await writePage({ cwd: values.cwd, session, warn }, values.out));
    return EXIT.done;
  },
};
