import { withLf } from "../../host/diff.ts";
import type { Action } from "../../kernel/tool.ts";
import { messageOf } from "../../util/errors.ts";
import { encodingOf, guessNotes } from "./encoding.ts";
import { type Edit, matchOf } from "./match.ts";
import { assertNoPlaceholder } from "./placeholder.ts";
import { type Current, type Revision, revising, revisionOf } from "./revision.ts";
import { type Document, documentOf, replaced } from "./splice.ts";
import { effectOn, type FileContext, type Target, targetOf } from "./target.ts";

export type EditInput = { path: string; edits: readonly Edit[] };

const MAX_EDITS = 1000;
/** Each edit goes over the whole file, so the number of edits times its size is bounded too. */
const MAX_WORK = 256 * 1024 * 1024;

export function plan(context: FileContext, { path, edits }: EditInput): Promise<Action> {
  if (edits.length === 0 || edits.length > MAX_EDITS) throw new Error(`Give from 1 to ${MAX_EDITS} edits.`);
  if (edits.every((edit) => edit.old_text === edit.new_text)) {
    throw new Error("old_text and new_text are the same, so this would change nothing. Do not send it again.");
  }
  if (edits.every((edit) => withLf(edit.old_text) === withLf(edit.new_text))) {
    throw new Error(
      "An edit keeps the file's line endings, so this would change nothing. Convert them with a command.",
    );
  }
  const target = targetOf(context.needs.paths, path);
  return revising(context, target, {
    verb: "edit",
    // Whether an edit matches tells what is in the file, so it is a read as well.
    effects: [effectOn(target, "write"), effectOn(target, "read")],
    async revise(current) {
      if (current) return revise(target, current, edits);
      const { message } = await (await import("./missing.ts")).missing(context.needs, target);
      throw new Error(`${message} To create it, use write_file.`);
    },
  });
}

async function revise(target: Target, { bytes }: Current, edits: readonly Edit[]): Promise<Revision> {
  const most = Math.floor(MAX_WORK / bytes.length);
  if (edits.length > most) throw new Error(`${target.shown} is so big that one call can make only ${most} edits.`);
  const encoding = await encodingOf(bytes);
  if (!encoding) throw new Error(`${target.shown} is a binary file, so it cannot be edited as text.`);
  const old = documentOf(encoding.codec, bytes.subarray(encoding.bom));
  const notes = new Set(edits.flatMap((edit) => guessNotes(encoding.codec, edit.new_text)));
  const fresh = edits.reduce((document, edit, index) => {
    try {
      return apply(document, edit, notes);
    } catch (error) {
      const which = edits.length > 1 ? `Edit ${index + 1} of ${edits.length} failed, so none was made. ` : "";
      throw new Error(`${target.shown} was not changed. ${which}${messageOf(error)}`);
    }
  }, old);
  if (fresh.text === old.text) throw new Error(`These edits would change nothing in ${target.shown}.`);
  return revisionOf(bytes.subarray(0, encoding.bom), old, fresh, [...notes]);
}

function apply(document: Document, edit: Edit, notes: Set<string>): Document {
  if (!(edit.old_text + edit.new_text).isWellFormed()) throw new Error("The text holds half of a surrogate pair.");
  if (edit.old_text === "") {
    if (document.text === "") return replaced(document, [{ start: 0, end: 0, text: edit.new_text }]);
    throw new Error("old_text is empty. To add text, quote the line beside it in both old_text and new_text.");
  }
  const { replacements, loose } = matchOf(document.text, edit);
  assertNoPlaceholder(edit.old_text, edit.new_text);
  if (loose) notes.add("old_text matched only with other whitespace, so the file's own indentation was kept.");
  if (replacements.length > 1) notes.add(`Replaced ${replacements.length} occurrences.`);
  return replaced(document, replacements);
}
