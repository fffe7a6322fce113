import { withLf } from "../../host/diff.ts";
import type { Action } from "../../kernel/tool.ts";
import { encodingOf, guessNotes, UTF8 } from "./encoding.ts";
import { assertNoPlaceholder } from "./placeholder.ts";
import { type Current, type Revision, revising, revisionOf } from "./revision.ts";
import { documentOf, replaced } from "./splice.ts";
import { effectOn, type FileContext, type Target, targetOf } from "./target.ts";

export type WriteInput = { path: string; content: string };

export function plan(context: FileContext, { path, content }: WriteInput): Promise<Action> {
  if (/(^|\/)\.{0,2}$/.test(path))
    throw new Error("The path must end in a file's name. Its folders are made as needed.");
  const target = targetOf(context.needs.paths, path);
  return revising(context, target, {
    verb: "write",
    effects: [effectOn(target, "write")],
    revise: (current) => revise(target, current, content.toWellFormed()),
  });
}

async function revise(target: Target, current: Current | undefined, content: string): Promise<Revision> {
  if (!current) return { bytes: UTF8.encode(content), after: content };
  if (current.bytes.length === 0) return { bytes: UTF8.encode(content), before: "", after: content };
  if (current.knowledge === "none") {
    throw new Error(`${target.shown} exists, and you have not read it. Read it first, or use edit_file.`);
  }
  if (current.knowledge === "stale") {
    throw new Error(`${target.shown} has changed since you read it. Read it again, so that no change is lost.`);
  }
  const encoding = await encodingOf(current.bytes);
  if (!encoding) return { bytes: UTF8.encode(content), before: "(binary content)\n", after: content };

  const { codec, bom } = encoding;
  const old = documentOf(codec, current.bytes.subarray(bom));
  assertNoPlaceholder(old.text, content);
  const unmarked = bom > 0 || codec !== UTF8 ? content.replace(/^\ufeff/, "") : content;
  // A file with no line ending has no style to keep.
  const text = old.text.includes("\n") ? withLf(unmarked) : unmarked;
  const fresh = replaced(old, [{ start: 0, end: old.text.length, text }]);
  return revisionOf(current.bytes.subarray(0, bom), old, fresh, guessNotes(codec, text));
}
