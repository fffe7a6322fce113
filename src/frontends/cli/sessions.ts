import { locate } from "../../host/paths.ts";
import type { Subcommand } from "../../kernel/feature.ts";
import type { SessionInfo } from "../../kernel/outcome.ts";
import { sessionsIn } from "../../kernel/session/list.ts";
import { ConfigError } from "../../util/errors.ts";
import { oneLine } from "../../util/escape.ts";
import { EXIT } from "../../util/exit.ts";
import { FOLDER_FLAGS, oneOf, parseFlags } from "../../util/flags.ts";
import { plural } from "../../util/words.ts";

const TITLE_WIDTH = 70;
const MIN_TITLE_WIDTH = 20;

export const sessions: Subcommand = {
  usage: `Usage: zencode sessions [-C DIR] [--output-format text|json]

Lists this folder's sessions, newest first. Go on with one with zencode --resume ID; the start of an id is enough.`,

  async run(args) {
    const { values, positionals } = parseFlags(args, { ...FOLDER_FLAGS, "output-format": { type: "string" } });
    if (positionals.length > 0)
      throw new ConfigError(`zencode sessions takes no argument, such as "${positionals[0]}".`);
    const format = oneOf("--output-format", values["output-format"], ["text", "json"]);
    const found = sessionsIn(locate(values.cwd));
    if (format === "json") process.stdout.write(`${JSON.stringify(found)}\n`);
    else if (found.length === 0) process.stderr.write("There are no sessions in this folder.\n");
    else process.stdout.write(found.map(rowOf).join(""));
    return EXIT.done;
  },
};

function rowOf({ id, updatedAt, turns, title }: SessionInfo): string {
  const lead = `${id}  ${localTime(updatedAt)}  ${plural(turns, "turn").padEnd(9)}  `;
  const { columns } = process.stdout;
  return `${lead}${oneLine(title, columns ? Math.max(MIN_TITLE_WIDTH, columns - lead.length) : TITLE_WIDTH)}\n`;
}

function localTime(iso: string): string {
  const time = new Date(iso);
  return new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 16).replace("T", " ");
}
