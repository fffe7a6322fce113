import type { Direction, FileDiff, UndoReport } from "../../kernel/change.ts";
import type { ActionCommand } from "../../kernel/extension.ts";
import type { FeatureHost } from "../../kernel/feature.ts";
import type { Session } from "../../kernel/session/session.ts";
import { describeGaps, describeGit, describeReport } from "../../util/change-report.ts";
import { type Flags, type Parsed, parseFlags, wholeNumber } from "../../util/flags.ts";
import type { UndoJournal } from "./journal.ts";

const TAKES = "[path...] [--turn N]";
const DIFF_TAKES = "[path...] [--turn N|--all]";
const YES_OR_NO = [
  { label: "No", value: false },
  { label: "Yes", value: true },
];

export const TURN_FLAG = { turn: { value: "N", parse: wholeNumber, help: "that turn" } } as const;

export const ALL_FLAG = { all: { help: "all of the session's changes that are still in the files" } } as const;

export const CONSENT_FLAGS = {
  "dry-run": { help: "show what would happen, and change nothing" },
  yes: { short: "y", help: "do not ask; needed without a terminal" },
} as const;

export function commandsFor(journal: UndoJournal, host: FeatureHost): ActionCommand[] {
  const { session } = host.main;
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
    summary: "Step through the changes, and take back a hunk",
    takes: DIFF_TAKES,
    async run(argument, ui, signal) {
      const { values, positionals: paths } = parse(argument, { ...TURN_FLAG, ...ALL_FLAG }, DIFF_TAKES);
      const { turn, files, git, notCovered, changes } = await journal.show({ ...values, paths });
      async function takeBack({ path }: FileDiff, hunk: string | undefined): Promise<void> {
        const change = changes.find((one) => one.path === path.replace(/\/$/, ""));
        if (change) await journal.takeBack(change, hunk, values.all ? undefined : (turn ?? undefined));
      }
      if (files.length === 0 && !git) ui.say(argument ? "No changes to show." : "No turn has changed any file.");
      if (ui.browseDiff && files.length > 0) await ui.browseDiff(files, takeBack, signal);
      else ui.showDiff(files);
      ui.print((paint) => [...describeGit(git, paint), ...describeGaps(notCovered, paint)]);
    },
  };
  return [
    diff,
    reversal("undo", "Take back the last turn's changes"),
    reversal("redo", "Make the undone changes again"),
    {
      name: "commit",
      summary: "Commit the agent's lines, and none of yours",
      takes: "[message]",
      run: async (message, ui, signal) =>
        (await import("./authors/commit.ts")).commit(host, journal, message, ui, signal),
    },
  ];
}

/** A path with spaces is put in quotes. */
function parse<F extends Flags>(argument: string, flags: F, takes = TAKES): Parsed<F> {
  const words = [...argument.matchAll(/"([^"]*)"|'([^']*)'|(\S+)/g)].map((match) => match.slice(1).join(""));
  return parseFlags(words, flags, `It takes ${takes}.`);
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
