import { resolve } from "node:path";
import { isatty } from "node:tty";
import { realOrSame } from "../../host/files.ts";
import { ancestors } from "../../host/git-layout.ts";
import { isInside, locate } from "../../host/paths.ts";
import type { DiffOptions, Direction, UndoReport } from "../../kernel/change.ts";
import type { Program, Subcommand } from "../../kernel/feature.ts";
import { openSession, readSession, type Session } from "../../kernel/session/session.ts";
import { sessionsIn } from "../../kernel/session/store.ts";
import {
  applicablePatch,
  describeGaps,
  describeGit,
  describePatch,
  describeReport,
  describeUnpatched,
} from "../../util/change-report.ts";
import { escapeControls } from "../../util/escape.ts";
import { EXIT } from "../../util/exit.ts";
import { FOLDER_FLAGS, type Parsed } from "../../util/flags.ts";
import { confirm } from "../../util/lines.ts";
import { stdoutPaint } from "../../util/paint.ts";
import { stderr, stdout } from "../../util/print.ts";
import { ALL_FLAG, CONSENT_FLAGS, questionFor, TURN_FLAG, titleOf } from "./commands.ts";
import { openJournal, type UndoJournal } from "./journal.ts";
import type { ShowOptions } from "./restore/reverter.ts";

const SESSION_FLAGS = {
  ...FOLDER_FLAGS,
  ...TURN_FLAG,
  session: { value: "ID", help: "that session, in place of this folder's latest" },
} as const;

const DIFF_FLAGS = { ...SESSION_FLAGS, ...ALL_FLAG } as const;
const FLAGS = { ...SESSION_FLAGS, ...CONSENT_FLAGS } as const;

const NO_CHANGES = "No changes to show";
const OLDER_SESSIONS = "That is in the latest session. For an earlier one, see zencode sessions and add --session ID.";

/** `hasOlder` says that the session was taken for being the latest of several. */
type Opened = { journal: UndoJournal; session: Session; hasOlder: boolean };

export const diff: Subcommand<typeof DIFF_FLAGS> = {
  takes: ["[PATH...]"],
  about: "Shows the changes that the next undo would take back. Piped, it is a patch for git apply.",
  flags: DIFF_FLAGS,
  run: (parsed, program) =>
    withChanges(program, parsed, true, NO_CHANGES, (opened, options) =>
      showDiff(opened, { ...options, all: parsed.values.all }),
    ),
};

export const undo = reversal(
  "undo",
  "Takes back the last turn's changes to files and git. Run it again to go further back.",
);

export const redo = reversal("redo", "Brings back the changes that were last undone.");

function reversal(direction: Direction, summary: string): Subcommand<typeof FLAGS> {
  return {
    takes: ["[PATH...]"],
    about: `${summary}
Your own later edits are kept. A file in which they conflict is left as it is, and the exit status is 1.`,
    flags: FLAGS,
    run(parsed, program) {
      const { yes, "dry-run": dryRun } = parsed.values;
      const consent = dryRun ? "dry-run" : yes ? "given" : isatty(0) && isatty(1) ? "ask" : "missing";
      const readOnly = consent === "dry-run" || consent === "missing";
      return withChanges(program, parsed, readOnly, `Nothing to ${direction}`, (opened, options) =>
        reverse(opened, direction, options, consent),
      );
    },
  };
}

async function withChanges(
  program: Program,
  { values, positionals }: Parsed<typeof FLAGS>,
  readOnly: boolean,
  nothing: string,
  work: (opened: Opened, options: DiffOptions) => Promise<number>,
): Promise<number> {
  const onNotice = (text: string): void => print([escapeControls(text)], stderr());
  const { workspace: here, home } = locate(values.cwd);
  // In a subfolder, the session is usually the project's.
  const above = ancestors(here).filter((folder) => folder === here || !isInside(folder, realOrSame(home)));
  const cwd = above.find((folder) => sessionsIn(locate(folder)).length > 0) ?? here;
  if (cwd !== here) onNotice(`Using the session in ${cwd}.`);
  const named = positionals.map((path) => (cwd === here || !path ? path : resolve(here, path)));
  const { paths, settings } = await program.openProject({ cwd, trust: values.trust });
  const [latest, older] = values.session === undefined ? sessionsIn(paths) : [];
  const id = values.session ?? latest?.id;
  if (id === undefined) {
    print([`${nothing}: there is no session in this folder.`], nothing === NO_CHANGES ? stderr() : stdout());
    return EXIT.done;
  }
  // Reading works while the session is open elsewhere.
  const session = readOnly
    ? readSession(paths, id, { withMessages: false })
    : await openSession(paths, { resume: id }, { onEntry() {}, onNotice });
  const journal = openJournal({ paths, settings, session, readOnly });
  return work({ journal, session, hasOlder: older !== undefined }, { turn: values.turn, paths: named })
    .finally(journal.close)
    .finally(() => session.close());
}

async function showDiff({ journal }: Opened, options: ShowOptions): Promise<number> {
  const { turn, files, git, notCovered } = await journal.show(options);
  if (turn === null) print([`${NO_CHANGES}.`], stderr());
  else if (isatty(1)) {
    for (const file of files) print(describePatch(file, stdoutPaint()));
    print([...describeGit(git, stdoutPaint()), ...describeGaps(notCovered, stdoutPaint())]);
  } else {
    for (const file of files) stdout().write(applicablePatch(file));
    const unpatched = files.filter(({ patch }) => patch === "");
    print([...unpatched.map(describeUnpatched), ...describeGit(git), ...describeGaps(notCovered)], stderr());
  }
  return EXIT.done;
}

async function reverse(
  { journal, session, hasOlder }: Opened,
  direction: Direction,
  options: DiffOptions,
  consent: "given" | "ask" | "missing" | "dry-run",
): Promise<number> {
  const statusOf = ({ conflicts }: UndoReport): number => (conflicts.length > 0 ? EXIT.failed : EXIT.done);

  function show(report: UndoReport, preview: boolean): void {
    const title = titleOf(session, report.turn);
    print(describeReport(report, { direction, preview, title, paths: options.paths, paint: stdoutPaint() }));
    if (report.turn === null && hasOlder) print([OLDER_SESSIONS], stderr());
  }

  let preview: UndoReport | undefined;
  if (consent !== "given") {
    preview = await journal[direction]({ ...options, dryRun: true });
    show(preview, true);
    if (preview.turn === null || consent === "dry-run") return statusOf(preview);
    if (consent === "missing") {
      print([`Nothing was changed. Add --yes to ${direction} without a terminal.`], stderr());
      return EXIT.usage;
    }
    if (!(await confirm(questionFor(preview)))) {
      print(["Nothing was changed."]);
      return EXIT.done;
    }
  }
  const report = await journal[direction](options);
  if (JSON.stringify(report) === JSON.stringify(preview)) print(["Done."]);
  else show(report, false);
  if (report.conflicts.length > 0) print([`To try those again: zencode ${direction} --turn ${report.turn}`]);
  return statusOf(report);
}

function print(lines: readonly string[], stream: NodeJS.WriteStream = stdout()): void {
  stream.write(lines.map((line) => `${line}\n`).join(""));
}
