import { isDeepStrictEqual } from "node:util";
import { absolutePath, type Paths } from "../../host/paths.ts";
import { type Json, type JsonObject, type Result, textOf } from "../../kernel/message.ts";
import { listOf, objectOf } from "../../util/json.ts";

// Scripts written for Claude Code read its field names, so a hook gets those beside ours.

const FILE = { path: "file_path" };
const EDIT = { old_text: "old_string", new_text: "new_string" };
const TODO_STATUS: Readonly<Record<string, string>> = { active: "in_progress", done: "completed" };

/** Our field names, and Claude Code's for them. */
const FIELDS: Readonly<Record<string, Readonly<Record<string, string>>>> = {
  read_file: FILE,
  write_file: FILE,
  edit_file: FILE,
  list_files: { glob: "pattern" },
  bash: { timeout_s: "timeout", background: "run_in_background" },
  task: { agent: "subagent_type" },
};

export function inputForHook(paths: Paths, tool: string, input: JsonObject): JsonObject {
  const both = withBothNames(FIELDS[tool] ?? {}, input);
  if (typeof input.path === "string" && "file_path" in both) {
    both.file_path = absolutePath(paths, input.path);
  }
  if (tool === "bash" && typeof input.timeout_s === "number") both.timeout = input.timeout_s * 1000;
  if (tool === "todo") {
    both.todos = objectsIn(input.items).map(({ text, status }) => ({
      content: text,
      status: TODO_STATUS[String(status)] ?? status,
    }));
  }
  if (tool !== "edit_file") return both;
  const edits = objectsIn(input.edits).map((edit) => withBothNames(EDIT, edit));
  // Joined, so that a script which knows only of one edit still sees all that is written.
  const joined = Object.values(EDIT).map((name) => [name, edits.map((edit) => edit[name]).join("\n")]);
  return { ...both, edits, ...Object.fromEntries(joined), replace_all: edits.some((edit) => edit.replace_all) };
}

/** Our input after a hook's `updatedInput`. Of two spellings, the one that the hook changed counts. */
export function applyUpdate(tool: string, input: JsonObject, shown: JsonObject, update: JsonObject): JsonObject {
  const changes = changesIn(shown, update);
  const result = { ...input, ...withOurNames(FIELDS[tool] ?? {}, changes) };
  if (tool === "bash" && typeof changes.timeout === "number") result.timeout_s = changes.timeout / 1000;
  if (tool === "todo" && changes.todos) result.items = changes.todos;
  if (tool !== "edit_file") return result;

  const { old_string, new_string, replace_all } = changes;
  const single = changesIn({}, { old_string, new_string, replace_all });
  const edits = objectsIn(changes.edits ?? shown.edits);
  if (edits.length > 1 && (old_string !== undefined || new_string !== undefined)) {
    throw new Error("Not run: a hook rewrites edits one at a time. Send each edit in a call of its own.");
  }
  const [before, shownBefore] = [objectsIn(input.edits), objectsIn(shown.edits)];
  result.edits = edits.map((edit, at) => ({
    ...before[at],
    ...withOurNames(EDIT, { ...changesIn(shownBefore[at] ?? {}, edit), ...single }),
  }));
  return { path: result.path, edits: result.edits };
}

export function responseForHook(tool: string, shown: JsonObject, result: Result): JsonObject {
  const output = textOf(result);
  const command = result.display?.type === "command" && tool === "bash" ? result.display : undefined;
  return {
    success: result.status === "ok",
    output,
    filePath: shown.file_path,
    ...(command && { stdout: output, stderr: "", interrupted: false, exit_code: command.exitCode }),
  };
}

function withBothNames(names: Readonly<Record<string, string>>, input: JsonObject): Record<string, Json | undefined> {
  return { ...input, ...Object.fromEntries(Object.entries(names).map(([ours, theirs]) => [theirs, input[ours]])) };
}

function withOurNames(names: Readonly<Record<string, string>>, fields: JsonObject): JsonObject {
  const ours = (name: string): string => Object.keys(names).find((key) => names[key] === name) ?? name;
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [ours(name), value]));
}

function changesIn(shown: JsonObject, update: JsonObject): JsonObject {
  const entries = Object.entries(update);
  return Object.fromEntries(
    entries.filter(([name, value]) => value !== undefined && !isDeepStrictEqual(value, shown[name])),
  );
}

function objectsIn(value: Json | undefined): JsonObject[] {
  return listOf(value).map(objectOf);
}
