import { describeGaps, describeReport } from "../../../features/undo/report.ts";
import type { Direction, FileDiff, UndoReport } from "../../../kernel/change.ts";
import { oneLine } from "../../../util/escape.ts";
import type { Paint } from "../../../util/paint.ts";
import { plural } from "../../../util/words.ts";
import { hideKeys } from "../editor/secrets.ts";
import { dotted, shown, wrap } from "../screen/layout.ts";
import { bold, cyan, dim, green, red, yellow } from "../screen/style.ts";
import { viewDiff } from "../transcript/diff.ts";
import { readTurns } from "../transcript/replay.ts";
import { age } from "./age.ts";
import type { CommandContext, SlashCommand } from "./command.ts";

const paint: Paint = (name, text) => ({ bold, cyan, dim, green, red, yellow })[name](text);

const diff: SlashCommand = {
  name: "diff",
  summary: "Show what the last turn changed",
  async run({ agent, print, say, width }) {
    const { files, notCovered } = await agent.diff();
    if (files.length === 0) say("No turn has changed any file.");
    for (const file of files) print(fileRows(file, width));
    print(describeGaps(notCovered, paint).flatMap((line) => wrap(line, width)));
  },
};

function reversal(direction: Direction, summary: string): SlashCommand {
  return {
    name: direction,
    summary,
    run: async (context) => showReport(context, await context.agent[direction](), direction),
  };
}

const rewind: SlashCommand = {
  name: "rewind",
  summary: "Go back to before an earlier turn",
  async run(context) {
    const { agent, pick, say } = context;
    const turns = agent.turns().toReversed();
    if (turns.length === 0) return say("There is no turn to go back to.");
    const choices = turns.map(({ turn, title, at }) => ({ label: hideKeys(title), detail: age(at), value: turn }));
    const turn = await pick("Go back to before which prompt?", choices, { search: true });
    if (turn === undefined) return;
    const preview = await agent.rewind({ turn, restore: "code", dryRun: true });
    const paths = preview?.files.map(({ path }) => path) ?? [];
    const detail =
      paths.length > 0 ? `${plural(paths.length, "file")}: ${paths.slice(0, 5).join(", ")}` : "no file changes";
    const restore = await pick("Restore what?", [
      { label: "Code and conversation", detail, value: "both" },
      { label: "Conversation only", value: "conversation" },
      { label: "Code only", detail, value: "code" },
    ] as const);
    if (!restore) return;
    const prompt =
      readTurns(
        agent,
        turns.filter((each) => each.turn === turn),
      )[0]?.prompt ?? "";
    const report = await agent.rewind({ turn, restore });
    if (report) {
      // The report's own heading names one turn, and a rewind may span many.
      const [, ...details] = describeReport(report, { direction: "undo", preview: false, paint });
      const heading = report.files.length > 0 ? `Restored the code to before turn ${turn}:` : "No file was restored.";
      context.print([bold(heading), ...details].flatMap((line) => wrap(line, context.width)));
    }
    if (restore === "code") return;
    say(`The conversation is back to before turn ${turn}.${prompt ? " Its prompt is in the draft." : ""}`);
    context.setDraft(prompt);
  },
};

function showReport({ agent, print, width }: CommandContext, report: UndoReport, direction: Direction): void {
  const title = agent.turns().find(({ turn }) => turn === report.turn)?.title;
  const lines = describeReport(report, { direction, preview: false, title: title && hideKeys(title), paint });
  print(lines.flatMap((line) => wrap(line, width)));
}

function fileRows({ path, change, patch }: FileDiff, width: number): string[] {
  const { counts, rows } = viewDiff(patch, shown);
  return [...wrap(dotted([bold(oneLine(path, 1000)), dim(change), counts]), width), ...rows];
}

export const CHANGE_COMMANDS: readonly SlashCommand[] = [
  diff,
  reversal("undo", "Take back the last turn's file changes"),
  reversal("redo", "Make the undone changes again"),
  rewind,
];
