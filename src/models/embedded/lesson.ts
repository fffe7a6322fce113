import type { ToolSpec } from "../../kernel/tool.ts";
import type { Entry, SentCall } from "../protocol/history.ts";

const BEFORE = 'def title(book):\n    return book["name"]\n\n\ndef shelf(book):\n    return book["row"]\n';
const CHANGE = { old_text: 'return book["name"]', new_text: 'return book["name"].upper()' };

/**
 * A made-up exchange that comes before the real one. A model that was not trained to take several steps with tools
 * learns more from seeing them taken than from being told to. It shows only tools that are on offer.
 */
export function lessonFor(tools: readonly ToolSpec[]): Entry[] {
  const has = (name: string): boolean => tools.some((tool) => tool.name === name);
  if (!has("read_file") || !has("write_file")) return [];
  const path = "books.py";
  const change = has("edit_file")
    ? step("edit_file", { path, edits: [CHANGE] }, "Edited books.py (+1 -1).")
    : step(
        "write_file",
        { path, content: BEFORE.replace(CHANGE.old_text, CHANGE.new_text) },
        "Wrote books.py (+1 -1).",
      );
  const command = step("bash", { command: "mkdir backup" }, "(no output)");
  const looking = has("search")
    ? step("search", { pattern: "title" }, "books.py:1:def title(book):")
    : step("list_files", {}, path);
  return [
    ...(has("bash") ? [asked("Make a folder called backup."), ...command, answered("Done.")] : []),
    asked("Which version does .nvmrc ask for?"),
    ...step("read_file", { path: ".nvmrc" }, "22"),
    answered("Version 22."),
    asked("I need a shell script, today.sh, that shows the date."),
    ...step("write_file", { path: "today.sh", content: "#!/bin/sh\ndate\n" }, "Created today.sh (2 lines)."),
    answered("Done."),
    asked("Wherever title() is, it ought to give capital letters."),
    ...(has("search") || has("list_files") ? looking : []),
    ...step("read_file", { path }, BEFORE),
    ...change,
    answered("Done."),
  ];
}

function asked(text: string): Entry {
  return { role: "user", content: [{ type: "text", text }] };
}

function answered(text: string): Entry {
  return { role: "assistant", own: true, parts: [{ type: "text", text }] };
}

function step(name: string, args: SentCall["args"], text: string): Entry[] {
  // Spaced as the grammar will have the model write it.
  const input = JSON.stringify(args, null, 1).replace(/,\n */g, ", ").replace(/\n */g, "");
  const call: SentCall = { type: "call", id: "", name, input, args };
  return [
    { role: "assistant", own: true, parts: [call] },
    { role: "results", results: [{ call, failed: false, content: [{ type: "text", text }] }] },
  ];
}
