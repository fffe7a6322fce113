// `zencode sessions`, `zencode trust` and `zencode acp`.

import { trustQuestions } from "../../agent/project.ts";
import { locate } from "../../host/paths.ts";
import type { Subcommand } from "../../kernel/feature.ts";
import type { SessionInfo } from "../../kernel/outcome.ts";
import { sessionsIn } from "../../kernel/session/store.ts";
import { ConfigError } from "../../util/errors.ts";
import { oneLine, spelledOut } from "../../util/escape.ts";
import { EXIT } from "../../util/exit.ts";
import { FOLDER_FLAGS } from "../../util/flags.ts";
import { plural } from "../../util/words.ts";
import { AGENT_FLAGS, agentOptionsFrom } from "./flags.ts";

const TITLE_WIDTH = 70;
const MIN_TITLE_WIDTH = 20;

const SESSIONS_FLAGS = {
  ...FOLDER_FLAGS,
  "output-format": { value: "FORMAT", choices: ["text", "json"], help: "how to list them" },
  prune: { value: "DAYS", parse: wholeOrZero, help: "remove those with no turn in that many days, after a preview" },
  all: { help: "with --prune: those of every folder" },
  yes: { short: "y", help: "with --prune: do not ask" },
} as const;

export const sessions: Subcommand<typeof SESSIONS_FLAGS> = {
  about:
    "Lists this folder's sessions, newest first. Go on with one with zencode --resume ID; the start of an id is enough.",
  flags: SESSIONS_FLAGS,
  async run({ values }) {
    const { prune: days, all, yes } = values;
    const [paths, json] = [locate(values.cwd), values["output-format"] === "json"];
    const show = (found: SessionInfo[]): void =>
      void process.stdout.write(json ? `${JSON.stringify(found)}\n` : found.map(rowOf).join(""));
    if (days !== undefined)
      return (await import("../../apps/sessions/prune.ts")).pruneSessions(paths, { days, all, yes, show });
    if (all || yes) throw new ConfigError(`--${all ? "all" : "yes"} goes only with --prune DAYS.`);
    const found = sessionsIn(paths);
    show(found);
    if (found.length === 0 && !json) process.stderr.write("There are no sessions in this folder.\n");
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

const TRUST_FLAGS = {
  cwd: FOLDER_FLAGS.cwd,
  home: { help: "your set-ups for other agents in the home folder, in place of this folder" },
  "dry-run": { help: "show what would be trusted" },
  revoke: { help: "stop trusting the folder" },
  yes: { short: "y", help: "not needed: it does not ask" },
} as const;

export const trust: Subcommand<typeof TRUST_FLAGS> = {
  about: "Lets this folder's settings run programs, loosen rules and name endpoints, until they change.",
  flags: TRUST_FLAGS,
  async run({ values }) {
    const folder = (await trustQuestions({ cwd: values.cwd }))[values.home ? "home" : "workspace"];
    const name = values.home ? `the set-ups for other agents in ${folder.folder}` : folder.folder;
    const print = (...lines: string[]): boolean => process.stdout.write(`${spelledOut(lines.join("\n"))}\n`);
    if (values.revoke) {
      if (!values["dry-run"]) folder.revoke();
      print(`${values["dry-run"] ? "Would stop trusting" : "No longer trusting"} ${name}.`);
      return EXIT.done;
    }
    for (const fault of folder.faults) process.stderr.write(`zencode: ${spelledOut(fault)}\n`);
    if (!values["dry-run"]) folder.grant();
    print(
      `${values["dry-run"] ? "Would trust" : "Trusted"} ${name}. This allows:`,
      ...folder.guarded.map((line) => `  ${line}`),
      ...(values.home ? [] : ["  language servers, which run the project's code"]),
    );
    return EXIT.done;
  },
};

export const acp: Subcommand<typeof AGENT_FLAGS> = {
  about: `Serves an editor, such as Zed, over the Agent Client Protocol on stdin and stdout.
The editor chooses the session. The options hold for every one, so --trust trusts every folder that it opens.`,
  flags: AGENT_FLAGS,
  run: async ({ values }) => (await import("../acp/server.ts")).serve(agentOptionsFrom(values)),
};
