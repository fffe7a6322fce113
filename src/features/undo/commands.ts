import type { Direction, UndoReport } from "../../kernel/change.ts";
import type { ActionCommand } from "../../kernel/extension.ts";
import type { Session } from "../../kernel/session/session.ts";
import { describeGaps, describeGit, describeReport } from "../../util/change-report.ts";
import { type Flags, type Parsed, parseFlags, wholeNumber } from "../../util/flags.ts";
import type { UndoJournal } from "./journal.ts";

const TAKES = "[path...] [--turn N]";
const YES_OR_NO = [
  { label: "No", value: false },
  { label: "Yes", value: true },
];

export const TURN_FLAG = { turn: { value: "N", parse: wholeNumber, help: "that turn" } } as const;

export const CONSENT_FLAGS = {
  "dry-run": { help: "show what would happen, and change nothing" },
  yes: { short: "y", help: "do not ask; needed without a terminal" },
} as const;

export function commandsFor(journal: UndoJournal, session: Session): ActionCommand[] {
  const reversal = (direction: Direction, summary: string): ActionCommand => ({
    name: direction,
    summary,
    takes: TAKES,
    async run(argument, ui, signal) {
      const { values, positionals: paths } = parse(argument, { ...TURN_FLAG, ...CONSENT_FLAGS });
      const options = { turn: values.turn, paths };
      const show = (report: UndoReport, preview: boolean): void => {
        const title = titleOf(session, report.turn);
        ui.print((paint) => describeReport(report, { direction, preview, title, paths, paint }));
      };
      const preview = await journal[direction]({ ...options, dryRun: true });
      if (values["dry-run"]) return show(preview, true);
      if (preview.caution && !values.yes) {
        show(preview, true);
        const isConfirmed = await ui.confirm(questionFor(preview), YES_OR_NO, signal);
        if (!isConfirmed) return ui.say("Nothing was changed. Add --yes to go ahead without the question.");
      }
      show(await journal[direction](options), false);
    },
  });
  const diff: ActionCommand = {
    name: "diff",
    summary: "Show what the last turn changed",
    takes: TAKES,
    async run(argument, ui) {
      const { values, positionals: paths } = parse(argument, TURN_FLAG);
      const { files, git, notCovered } = await journal.diff({ turn: values.turn, paths });
      if (files.length === 0 && !git) ui.say(argument ? "No changes to show." : "No turn has changed any file.");
      ui.showDiff(files);
      ui.print((paint) => [...describeGit(git, paint), ...describeGaps(notCovered, paint)]);
    },
  };
  return [
    diff,
    reversal("undo", "Take back the last turn's changes"),
    reversal("redo", "Make the undone changes again"),
  ];
}

/** A path with spaces is put in quotes. */
function parse<F extends Flags>(argument: string, flags: F): Parsed<F> {
  const words = [...argument.matchAll(/"([^"]*)"|'([^']*)'|(\S+)/g)].map((match) => match.slice(1).join(""));
  return parseFlags(words, flags, `It takes ${TAKES}.`);
}

export function questionFor({ files, git }: UndoReport): string {
  return files.length > 0 || git ? "Go ahead?" : "Step past this turn?";
}

/** The start of that turn's prompt. */
export function titleOf(session: Session, turn: number | null): string | undefined {
  return session
    .records()
    .flatMap((entry) => (entry.type === "turn_start" && entry.turn === turn ? entry.title : []))[0];
}
