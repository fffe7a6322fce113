import { isatty } from "node:tty";
import type { Command } from "../../frontends/cli/commands.ts";
import { EXIT } from "../../frontends/cli/exit.ts";
import { FOLDER_FLAGS, type Parsed, parseFlags, wholeNumber } from "../../frontends/cli/flags.ts";
import { Lines } from "../../frontends/plain/lines.ts";
import type { DiffOptions, Direction, TurnDiff, UndoReport } from "../../kernel/change.ts";
import { openChanges, type SessionChanges } from "../../sdk/undo.ts";
import { escapeControls } from "../../util/escape.ts";
import { stdoutPaint } from "../../util/paint.ts";
import { applicablePatch, describeGaps, describePatch, describeReport, describeUnpatched } from "./report.ts";

const FLAGS = {
  ...FOLDER_FLAGS,
  session: { type: "string" },
  turn: { type: "string" },
  "dry-run": { type: "boolean" },
  yes: { type: "boolean", short: "y" },
} as const;

const CHOOSING = `  PATH...        only these files and folders
  --turn N       that turn
  --session ID   that session, in place of this folder's latest
  -C, --cwd DIR  the workspace`;

const CONFIRMING = `  --dry-run      show what would happen, and change nothing
  -y, --yes      do not ask; needed without a terminal

Your own later edits are kept. A file in which they conflict is left as it is, and the exit status is 1.`;

const OLDER_SESSIONS = "That is in the latest session. For an earlier one, see zencode sessions and add --session ID.";

export const diff: Command = {
  usage: `Usage: zencode diff [PATH...] [--turn N] [--session ID] [-C DIR]

Shows the changes that the next undo would take back. Piped, it is a patch for git apply.

${CHOOSING}`,
  run: (args) => withChanges(parseFlags(args, FLAGS), true, "No changes to show", showDiff),
};

export const undo = reversal("undo", "Takes back the last turn's changes to files. Run it again to go further back.");

export const redo = reversal("redo", "Brings back the changes that were last undone.");

function reversal(direction: Direction, summary: string): Command {
  return {
    usage: `Usage: zencode ${direction} [PATH...] [--turn N] [--session ID] [--dry-run] [--yes] [-C DIR]

${summary}

${CHOOSING}
${CONFIRMING}`,
    run(args) {
      const parsed = parseFlags(args, FLAGS);
      const { yes, "dry-run": dryRun } = parsed.values;
      const consent = dryRun ? "dry-run" : yes ? "given" : isatty(0) && isatty(1) ? "ask" : "missing";
      const readOnly = consent === "dry-run" || consent === "missing";
      return withChanges(parsed, readOnly, `Nothing to ${direction}`, (changes, options) =>
        reverse(changes, direction, options, consent),
      );
    },
  };
}

async function withChanges(
  { values, positionals }: Parsed<typeof FLAGS>,
  readOnly: boolean,
  nothing: string,
  work: (changes: SessionChanges, options: DiffOptions) => Promise<number>,
): Promise<number> {
  const options = { turn: wholeNumber("--turn", values.turn), paths: positionals };
  const onNotice = (text: string): void => print([escapeControls(text)], process.stderr);
  const changes = await openChanges({
    cwd: values.cwd,
    trust: values.trust,
    session: values.session,
    readOnly,
    onNotice,
  });
  if (!changes) {
    print([`${nothing}: there is no session in this folder.`], work === showDiff ? process.stderr : process.stdout);
    return EXIT.done;
  }
  return work(changes, options).finally(changes.close);
}

async function showDiff(changes: SessionChanges, options: DiffOptions): Promise<number> {
  const { turn, files, notCovered }: TurnDiff = await changes.diff(options);
  if (turn === null) print(["No changes to show."], process.stderr);
  else if (isatty(1)) {
    for (const file of files) print(describePatch(file, stdoutPaint()));
    print(describeGaps(notCovered, stdoutPaint()));
  } else {
    for (const file of files) process.stdout.write(applicablePatch(file));
    const unpatched = files.filter(({ patch }) => patch === "");
    print([...unpatched.map(describeUnpatched), ...describeGaps(notCovered)], process.stderr);
  }
  return EXIT.done;
}

async function reverse(
  changes: SessionChanges,
  direction: Direction,
  options: DiffOptions,
  consent: "given" | "ask" | "missing" | "dry-run",
): Promise<number> {
  const linesOf = (report: UndoReport, preview: boolean): string[] =>
    report.turn === null && options.paths?.length
      ? [`Nothing to ${direction} in ${escapeControls(options.paths.join(", "))}.`]
      : describeReport(report, { direction, preview, title: changes.titleOf(report.turn ?? 0), paint: stdoutPaint() });
  const statusOf = ({ conflicts }: UndoReport): number => (conflicts.length > 0 ? EXIT.failed : EXIT.done);

  function show(report: UndoReport, preview: boolean): void {
    print(linesOf(report, preview));
    if (report.turn === null && changes.hasOlder) print([OLDER_SESSIONS], process.stderr);
  }

  let preview: UndoReport | undefined;
  if (consent !== "given") {
    preview = await changes[direction]({ ...options, dryRun: true });
    show(preview, true);
    if (preview.turn === null || consent === "dry-run") return statusOf(preview);
    if (consent === "missing") {
      print([`Nothing was changed. Add --yes to ${direction} without a terminal.`], process.stderr);
      return EXIT.usage;
    }
    if (!(await confirm(preview.files.length > 0 ? "Go ahead?" : "Step past this turn?"))) {
      print(["Nothing was changed."]);
      return EXIT.done;
    }
  }
  const report = await changes[direction](options);
  if (JSON.stringify(report) === JSON.stringify(preview)) print(["Done."]);
  else show(report, false);
  if (report.conflicts.length > 0) print([`To try those again: zencode ${direction} --turn ${report.turn}`]);
  return statusOf(report);
}

async function confirm(question: string): Promise<boolean> {
  process.stdout.write(`${question} [y/N] `);
  const answer = await new Lines(process.stdin).take(new AbortController().signal);
  process.stdin.pause();
  if (answer === undefined) print([""]);
  return /^y(es)?$/i.test(answer?.trim() ?? "");
}

function print(lines: readonly string[], stream: NodeJS.WriteStream = process.stdout): void {
  stream.write(lines.map((line) => `${line}\n`).join(""));
}
