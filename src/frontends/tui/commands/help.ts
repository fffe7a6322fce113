import { definitions } from "../screen/layout.ts";
import type { SlashCommand } from "./command.ts";

const KEYS = [
  ["Enter", "Send, or steer a running turn"],
  ["Alt+Enter, Ctrl+J", "New line (so does \\ then Enter)"],
  ["@path  !command", "Attach a file; run a command yourself"],
  ["Esc", "Stop the turn; twice when idle, rewind"],
  ["Shift+Tab", "Next mode"],
  ["Up, Ctrl+R", "Earlier prompts; search them"],
  ["Ctrl+O", "Whole output of the last call; again for the one before"],
  ["Ctrl+G", "Edit the draft in $EDITOR"],
  ["Ctrl+C", "Stop, clear the draft, or (twice) quit"],
] as const;

export const help: SlashCommand = {
  name: "help",
  summary: "Commands and keys",
  anytime: true,
  run({ commands, print, width }) {
    const pairs = commands.map(({ name, takes, summary }) => [`/${name} ${takes ?? ""}`.trim(), summary] as const);
    print(definitions(pairs, width));
    print(definitions(KEYS, width));
  },
};
