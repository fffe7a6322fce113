import type { FileDiff } from "../../../kernel/change.ts";
import type { Ui } from "../../../kernel/extension.ts";
import { describeReport } from "../../../util/change-report.ts";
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

/** What a feature's command may do here. */
export function featureUi({ say, print, pick, confirm, width }: CommandContext): Ui {
  return {
    say,
    pick,
    confirm,
    print: (write) => print(write(paint).flatMap((line) => wrap(line, width))),
    showDiff(files) {
      for (const file of files) print(fileRows(file, width));
    },
  };
}

export const rewind: SlashCommand = {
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

function fileRows({ path, change, patch }: FileDiff, width: number): string[] {
  const { counts, rows } = viewDiff(patch, shown);
  return [...wrap(dotted([bold(oneLine(path, 1000)), dim(change), counts]), width), ...rows];
}
