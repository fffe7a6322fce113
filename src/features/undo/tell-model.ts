import type { Direction, Gap, UndoReport } from "../../kernel/change.ts";
import { type UserMessage, userMessage } from "../../kernel/message.ts";

const MOST_NAMED = 30;

/** Without this, the model would go on as if its changes were still there. */
export function noteForModel(direction: Direction, report: UndoReport): UserMessage {
  const named = (change: string): string[] =>
    report.files.filter((file) => file.change === change).map(({ path }) => JSON.stringify(path));
  const explained = ({ path, reason }: Gap): string => `${JSON.stringify(path)} (${reason})`;
  const lines = [
    direction === "undo"
      ? "The user undid file changes that you made earlier. Do not make them again unless asked."
      : "The user brought back file changes of yours that had been undone.",
    listed(direction === "undo" ? "Reverted" : "Changed again", named("modified")),
    listed("Brought back", named("created")),
    listed("Removed", named("deleted")),
    listed("Left as they were", [...report.conflicts, ...report.notCovered].map(explained)),
    "Read these files again before you edit them.",
  ];
  return userMessage("agent", lines.filter(Boolean).join("\n"));
}

function listed(label: string, items: readonly string[]): string {
  const more = items.length > MOST_NAMED ? `, and ${items.length - MOST_NAMED} more` : "";
  return items.length === 0 ? "" : `${label}: ${items.slice(0, MOST_NAMED).join(", ")}${more}`;
}
