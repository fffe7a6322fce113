import type { Subcommand } from "../../kernel/feature.ts";
import { findSession } from "../../kernel/session/store.ts";
import { ConfigError } from "../../util/errors.ts";
import { escapeControls, spelledOut } from "../../util/escape.ts";
import { EXIT } from "../../util/exit.ts";
import { FOLDER_FLAGS } from "../../util/flags.ts";
import { printError, stdout } from "../../util/print.ts";
import { trajectoryOf } from "./atif.ts";
import { markdownOf } from "./markdown.ts";
import { shareableJson } from "./shareable.ts";

const FLAGS = {
  cwd: FOLDER_FLAGS.cwd,
  format: { value: "FORMAT", choices: ["markdown", "atif"], help: "by default the first" },
} as const;

export const exportSession: Subcommand<typeof FLAGS> = {
  takes: ["[ID]"],
  about: `Prints a session as Markdown for people, or as an ATIF trajectory for Harbor and other programs. Keys are masked.
ID is a session's id or the start of one; by default this folder's latest.`,
  flags: FLAGS,
  async run({ values, positionals: [wanted = "latest", extra] }, program) {
    if (extra !== undefined) throw new ConfigError(`zencode export takes one session, so not "${extra}" too.`);
    // Nothing is run or sent, so the folder's settings can safely name more keys to hide.
    const project = await program.openProject({ cwd: values.cwd, trust: true });
    const id = findSession(project.paths, wanted);
    const trajectory = trajectoryOf(project.paths, "sessions", id, (text) => printError(`Warning: ${text}`));
    if (trajectory.steps.length === 0) throw new Error(`Session ${id} has no messages to export.`);
    const json = shareableJson(project, trajectory);
    // In JSON, a control that is spelled out still means the same.
    if (values.format === "atif") stdout().write(`${spelledOut(json)}\n`);
    else stdout().write(markdownOf(JSON.parse(json, withoutControls)));
    return EXIT.done;
  },
};

/** Before the text is fenced, since a control could stand between backticks. */
function withoutControls(_field: string, value: unknown): unknown {
  return typeof value === "string" ? escapeControls(value) : value;
}
