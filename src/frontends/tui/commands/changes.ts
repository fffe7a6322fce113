import type { FileDiff, Gap, UndoReport } from "../../../core/change.ts";
import { textOf } from "../../../core/message.ts";
import type { FullAgent } from "../../../sdk/full.ts";
import { plural } from "../../text/figures.ts";
import { hideKeys } from "../editor/secrets.ts";
import { dotted, paragraph, shown, wrap } from "../screen/layout.ts";
import { bold, dim, plain, yellow } from "../screen/style.ts";
import { viewDiff } from "../transcript/diff.ts";
import { age } from "./age.ts";
import type { CommandContext, SlashCommand } from "./command.ts";

const FILES_LISTED = 40;

const diff: SlashCommand = {
  name: "diff",
  summary: "Show what the last turn changed",
  async run({ agent, print, say, width }) {
    const { files, notCovered } = await agent.diff();
    if (files.length === 0) say("No turn has changed any file.");
    for (const file of files) print([...fileRow(file, width), ...viewDiff(file.patch, shown).rows]);
    print(gapRows("Not covered", notCovered, width));
  },
};

function reversal(name: "undo" | "redo", summary: string, done: string): SlashCommand {
  return {
    name,
    summary,
    async run(context) {
      const report = await context.agent[name]();
      if (report.turn === null) context.say(`There is nothing to ${name}.`);
      else showReport(context, report, `${done} turn ${report.turn}`, name === "undo" ? "/redo" : "/undo");
    },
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
    const prompt = promptOf(agent, turn);
    const report = await agent.rewind({ turn, restore });
    if (report) showReport(context, report, `Restored the code to before turn ${turn}`, "/redo");
    if (restore === "code") return;
    say(`The conversation is back to before turn ${turn}.${prompt ? " Its prompt is in the draft." : ""}`);
    context.setDraft(prompt);
  },
};

function promptOf(agent: FullAgent, turn: number): string {
  for (const entry of agent.entries()) {
    if (entry.turn !== turn || entry.type !== "message" || entry.message.role !== "user") continue;
    if (entry.message.source === "person")
      return textOf({ ...entry.message, content: entry.message.content.slice(0, 1) });
  }
  return "";
}

function showReport({ print, width }: CommandContext, report: UndoReport, what: string, back: string): void {
  const { files, merged, conflicts, notCovered } = report;
  const unlisted = files.length - FILES_LISTED;
  const outcome =
    files.length > 0 ? `${plural(files.length, "file")}. ${dim(`${back} reverses this.`)}` : "no file changed.";
  print([
    ...wrap(`${what}: ${outcome}`, width),
    ...files.slice(0, FILES_LISTED).flatMap((file) => fileRow(file, width, merged.includes(file.path))),
    ...(unlisted > 0 ? [dim(`  and ${unlisted} more`)] : []),
    ...gapRows("Left as it is", conflicts, width),
    ...gapRows("Not covered", notCovered, width),
  ]);
}

function fileRow({ path, change, patch }: FileDiff, width: number, merged = false): string[] {
  const { counts } = viewDiff(patch, plain);
  return wrap(dotted([bold(shown(path)), dim(change), counts, merged && dim("merged with later edits")]), width);
}

function gapRows(label: string, gaps: readonly Gap[], width: number): string[] {
  return gaps.flatMap(({ path, reason }) => paragraph(`${label}: ${path}: ${reason}`, width, plain, yellow("! ")));
}

export const CHANGE_COMMANDS: readonly SlashCommand[] = [
  diff,
  reversal("undo", "Take back the last turn's file changes", "Undid"),
  reversal("redo", "Make the undone changes again", "Redid"),
  rewind,
];
