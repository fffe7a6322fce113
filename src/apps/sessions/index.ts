import { locate } from "../../host/paths.ts";
import type { Subcommand } from "../../kernel/feature.ts";
import type { SessionInfo } from "../../kernel/outcome.ts";
import { sessionsIn } from "../../kernel/session/store.ts";
import { ConfigError } from "../../util/errors.ts";
import { oneLine } from "../../util/escape.ts";
import { EXIT } from "../../util/exit.ts";
import { FOLDER_FLAGS } from "../../util/flags.ts";
import { printError, stdout } from "../../util/print.ts";
import { plural } from "../../util/words.ts";

const TITLE_WIDTH = 70;
const MIN_TITLE_WIDTH = 20;

const FLAGS = {
  ...FOLDER_FLAGS,
  "output-format": { value: "FORMAT", choices: ["text", "json"], help: "how to list them" },
  prune: { value: "DAYS", parse: wholeOrZero, help: "remove those with no turn in that many days, after a preview" },
  all: { help: "with --prune: those of every folder" },
  yes: { short: "y", help: "with --prune: do not ask" },
} as const;

export const sessions: Subcommand<typeof FLAGS> = {
  about:
    "Lists this folder's sessions, newest first. Go on with one with zencode --resume ID; the start of an id is enough.",
  flags: FLAGS,
  async run({ values }) {
    const { prune: days, all, yes } = values;
    const [paths, json] = [locate(values.cwd), values["output-format"] === "json"];
    const show = (found: SessionInfo[]): void =>
      void stdout().write(json ? `${JSON.stringify(found)}\n` : found.map(rowOf).join(""));
    if (days !== undefined) return (await import("./prune.ts")).pruneSessions(paths, { days, all, yes, show });
    if (all || yes) throw new ConfigError(`--${all ? "all" : "yes"} goes only with --prune DAYS.`);
    const found = sessionsIn(paths);
    show(found);
    if (found.length === 0 && !json) printError("There are no sessions in this folder.");
    return EXIT.done;
  },
};

function wholeOrZero(flag: string, text: string): number {
  if (!/^\d{1,6}$/.test(text)) throw new ConfigError(`${flag} must be a whole number of days, not "${text}".`);
  return Number(text);
}

function rowOf({ id, updatedAt, turns, title }: SessionInfo): string {
  const time = new Date(updatedAt);
  const local = new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toISOString();
  const lead = `${id}  ${local.slice(0, 16).replace("T", " ")}  ${plural(turns, "turn").padEnd(9)}  `;
  const { columns } = process.stdout;
  return `${lead}${oneLine(title, columns ? Math.max(MIN_TITLE_WIDTH, columns - lead.length) : TITLE_WIDTH)}\n`;
}
