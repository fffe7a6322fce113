import { withLf } from "../../host/diff.ts";
import { unmaskAll } from "../../host/mask.ts";
import type { Action } from "../../kernel/tool.ts";
import { messageOf } from "../../util/errors.ts";
import { changing, type Draft } from "./drafts.ts";
import { UTF8 } from "./encoding.ts";
import { type Edit, type Match, matchOf } from "./match.ts";
import { documentOf, replaced } from "./splice.ts";
import { effectOn, type FileContext, missing, type Target, targetOf } from "./target.ts";

// write_file and edit_file.

/** Each edit goes over the whole file, so the number of edits times its size is bounded too. */
const MAX_WORK = 256 * 1024 * 1024;
const REINDENTED = "The old text matched only with other whitespace, so the file's own indentation was kept.";

const LOST_LINES = 5;
const LONGEST_PLACEHOLDER = 160;

const REMARK = /^(\/\/|\/\*|\{\/\*|\*|#|<!--|--|;|%|"""|\[|\(|\.\.\.|…)|\s(\/\/|\/\*|#) ?(\.\.\.|…)/;
const THE_REST = "rest|remainder|remaining|existing|previous|original|other|everything else";
const ELISIONS = [
  /^(\/\/|\/\*|\{\/\*|#|<!--|--)\W*(\.\.\.|…)\W*$/,
  new RegExp(`(^|[\\s/#*[(])(\\.\\.\\.|…)[\\s([]+(the |keep |all )?(${THE_REST}|same|unchanged|omitted|more)\\b`, "i"),
  new RegExp(
    `^\\W*(the |keep |all )?(${THE_REST})\\b.*(\\.\\.\\.|…|\\b(unchanged|same|omitted|as before|as is|here))\\W*$`,
    "i",
  ),
  /^\W*(the )?(rest|remainder) of (the |your )?(\w+ )?(file|code|class|function|method|content|implementation)s?\W*$/i,
  /^\W*(\w+ ){0,3}((remains?|stays?) (the same|unchanged)|unchanged|same as (before|above)|\w+ for brevity)\W*$/i,
  /(其余|其他|其它|剩余|原有|现有|以下|后续).*(不变|省略|同上)|此处省略/,
];

export async function planWrite(
  context: FileContext,
  { path, content }: { path: string; content: string },
): Promise<Action> {
  const target = await fileTarget(context, path);
  return changing(context, `write ${target.shown}`, [effectOn(target, "write")], async (open) =>
    writeTo(context, await open(target), content),
  );
}

export async function planEdit(
  context: FileContext,
  { path, edits }: { path: string; edits: Edit[] },
): Promise<Action> {
  if (edits.length === 0) throw new Error("Give at least one edit.");
  if (edits.every((edit) => edit.old_text === edit.new_text)) {
    throw new Error("old_text and new_text are the same, so this would change nothing. Do not send it again.");
  }
  if (edits.every((edit) => withLf(edit.old_text) === withLf(edit.new_text))) {
    throw new Error(
      "An edit keeps the file's line endings, so this would change nothing. Convert them with a command.",
    );
  }
  const target = await targetOf(context, path);
  // Whether an edit matches tells what is in the file, so it is a read as well.
  const effects = [effectOn(target, "write"), effectOn(target, "read")];
  return changing(context, `edit ${target.shown}`, effects, async (open) => {
    const draft = await open(target);
    const before = draft.bytes;
    if (!before) throw new Error(`${(await missing(context, target)).message} To create it, use write_file.`);
    revise(context, draft, edits, applyEdit);
    if (draft.bytes?.equals(before)) throw new Error(`These edits would change nothing in ${target.shown}.`);
  });
}

/** For a file that may have to be made. */
export async function fileTarget(context: FileContext, path: string): Promise<Target> {
  if (!/(^|\/)\.{0,2}$/.test(path)) return targetOf(context, path);
  throw new Error("The path must end in a file's name. Its folders are made as needed.");
}

/** Gives a file all new text. One that is there keeps its encoding and line endings. */
export function writeTo(context: FileContext, draft: Draft, given: string): void {
  const { target, original } = draft;
  const content = given.toWellFormed();
  if (draft.bytes?.length && original?.knowledge === "none") {
    throw new Error(`${target.shown} exists, and you have not read it. Read it first, or use edit_file.`);
  }
  if (draft.bytes?.length && original?.knowledge === "stale") {
    throw new Error(`${target.shown} has changed since you read it. Read it again, so that no change is lost.`);
  }
  // To delete a file and add it again is a way to rewrite it.
  draft.bytes ??= original?.bytes;
  draft.verb = "Wrote";
  const { bytes, encoding } = draft;
  if (!bytes?.length || !encoding) {
    draft.bytes = UTF8.encode(content);
    draft.encoding = { codec: UTF8, bom: 0 };
    return;
  }
  const unmarked = encoding.bom > 0 || encoding.codec !== UTF8 ? content.replace(/^\ufeff/, "") : content;
  revise(context, draft, [unmarked], (old, text) => {
    assertNoPlaceholder(old, text);
    // A file with no line ending has no style to keep.
    return allOf(old, old.includes("\n") ? withLf(text) : text);
  });
}

/** Changes a draft's text by one step after another. */
export function revise<Step>(
  { keys }: FileContext,
  draft: Draft,
  steps: readonly Step[],
  match: (text: string, step: Step, index: number) => Match,
): void {
  const { target, bytes, encoding } = draft;
  if (!bytes || !encoding) throw new Error(`${target.shown} is a binary file, so it cannot be edited as text.`);
  const most = Math.floor(MAX_WORK / bytes.length);
  if (steps.length > most) throw new Error(`${target.shown} is so big that one call can make only ${most} edits.`);
  const { codec, bom } = encoding;
  const old = documentOf(codec, bytes.subarray(bom));
  // The model read a key's mask, so that is what it writes back. A key only ever returns to a file that holds it.
  const fresh = unmaskAll(steps, keys.values(), old.text).reduce((document, step, index) => {
    try {
      const { replacements, loose } = match(document.text, step, index);
      if (loose) draft.notes.add(REINDENTED);
      if (replacements.length > 1) draft.notes.add(`Replaced ${replacements.length} occurrences.`);
      return replaced(document, replacements);
    } catch (error) {
      const which = steps.length > 1 ? `Edit ${index + 1} of ${steps.length} failed, so none was made. ` : "";
      throw new Error(`${target.shown} was not changed. ${which}${messageOf(error)}`);
    }
  }, old);
  draft.bytes = Buffer.concat([bytes.subarray(0, bom), fresh.bytes]);
  if (codec.guessed && /[^\0-\x7f]/.test(JSON.stringify(steps))) {
    const note = `Text that is not ASCII was written as ${codec.name}, which is only a guess at the file's encoding.`;
    draft.notes.add(`${note} Tell the user.`);
  }
}

function applyEdit(text: string, edit: Edit): Match {
  if (edit.old_text === "" && text !== "") {
    throw new Error("old_text is empty. To add text, quote the line beside it in both old_text and new_text.");
  }
  if (!(edit.old_text + edit.new_text).isWellFormed()) throw new Error("The text holds half of a surrogate pair.");
  assertNoPlaceholder(edit.old_text, edit.new_text);
  return edit.old_text === "" ? allOf(text, edit.new_text) : matchOf(text, edit);
}

function allOf(old: string, text: string): Match {
  return { replacements: [{ start: 0, end: old.length, text }], loose: false };
}

/** Refuses new text in which a remark such as "// ... rest unchanged" stands where much of the old text was. */
export function assertNoPlaceholder(before: string, after: string): void {
  const [old, fresh] = [distinctLines(before), distinctLines(after)];
  const placeholder = [...fresh].find((line) => !old.has(line) && isElision(line));
  if (placeholder === undefined) return;
  const lost = [...old].filter((line) => !fresh.has(line)).length;
  const shrinks = fresh.size < old.size;
  const mostOfIt = lost > 1 && lost >= old.size / 2;
  if (lost >= LOST_LINES || (mostOfIt && shrinks)) {
    throw new Error(
      `"${placeholder}" looks like a placeholder, and the ${lost} lines that it stands for would be lost. ` +
        "Send the text in full, or use edit_file on just the lines that change.",
    );
  }
}

function distinctLines(text: string): Set<string> {
  return new Set(text.split("\n").flatMap((line) => line.trim() || []));
}

function isElision(line: string): boolean {
  return line.length <= LONGEST_PLACEHOLDER && REMARK.test(line) && ELISIONS.some((elision) => elision.test(line));
}
