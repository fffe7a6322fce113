// A tool with a command: the model keeps notes that outlast the session, and /notes shows them.
import { appendFileSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Command, Extension, ToolDefinition } from "zencode/experimental";

const notes: Extension = ({ dataDir }) => {
  const file = join(dataDir, "notes.md");

  const tool: ToolDefinition<{ text: string }> = {
    name: "note",
    description: "Keep a short note about this project for the user.",
    parameters: { type: "object", properties: { text: { type: "string" } }, required: ["text"] },
    readOnly: true, // it touches nothing of the user's, so it needs no approval
    run({ text }) {
      mkdirSync(dataDir, { recursive: true });
      appendFileSync(file, `- ${text}\n`);
      return "Noted.";
    },
  };

  const command: Command = {
    name: "notes",
    summary: "Show the model's notes",
    run: (_argument, ui) => ui.say(existsSync(file) ? readFileSync(file, "utf8").trim() : "There are no notes."),
  };

  return { tools: () => [tool], commands: () => [command] };
};

export default notes;
