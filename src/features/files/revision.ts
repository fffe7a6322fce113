import { accessSync, constants, type Stats, statSync } from "node:fs";
import { patchOf } from "../../host/diff.ts";
import { isInside } from "../../host/paths.ts";
import { createFile, replaceFile } from "../../host/save-file.ts";
import type { Display } from "../../kernel/message.ts";
import type { Action, Effect, Output } from "../../kernel/tool.ts";
import { plural } from "../../util/words.ts";
import { assertRegular, fingerprint, readStart, statOf } from "./disk.ts";
import type { Document } from "./splice.ts";
import { assertUnmoved, type FileContext, type Target } from "./target.ts";
import { explained, sizeInWords } from "./wording.ts";

const MAX_FILE_BYTES = 32 * 1024 * 1024;

/** A file as it is on disk, and how that compares with what this agent last saw of it. */
export type Current = { stats: Stats; bytes: Buffer; knowledge: "none" | "stale" | "fresh" };
/** A file's next content. `before` and `after` are the old and new bytes, decoded. */
export type Revision = { bytes: Buffer; before?: string; after: string; notes?: readonly string[] };

export interface Reviser {
  verb: "write" | "edit";
  effects: readonly Effect[];
  /** `current` is undefined if there is no such file. What it throws refuses the call. */
  revise(current: Current | undefined): Promise<Revision>;
}

type Prepared = { current: Current | undefined; revision: Revision; display: Display; report: string };

/** `mark` is the file's byte order mark, which is no part of either document. */
export function revisionOf(mark: Buffer, old: Document, fresh: Document, notes: readonly string[]): Revision {
  const bytes = mark.length > 0 ? Buffer.concat([mark, fresh.bytes]) : fresh.bytes;
  return { bytes, before: old.text, after: fresh.text, notes };
}

/** What write_file and edit_file share: work out the new bytes, show them, and save them if nothing has moved since. */
export async function revising(context: FileContext, target: Target, reviser: Reviser): Promise<Action> {
  const preparing = prepare(context, target, reviser);
  // A refusal can quote the file or betray what is in it. If it may not be read, that must wait for permission.
  const { paths, policy } = context.needs;
  const readable =
    isInside(paths.workspace, target.real) && [target.real, target.via].every((path) => policy.mayRead(path));
  const prepared = await (readable ? preparing : preparing.catch(() => undefined));
  return {
    title: `${reviser.verb} ${target.shown}`,
    effects: reviser.effects,
    preview: prepared?.display,
    content: prepared?.revision.bytes,
    run: async () => save(context, target, await preparing),
  };
}

async function prepare(context: FileContext, target: Target, { verb, revise }: Reviser): Promise<Prepared> {
  const current = load(context, target);
  const revision = await revise(current);
  const { patch, added, removed } = patchOf(target.shown, revision.before, revision.after);
  const done = current
    ? `${verb === "edit" ? "Edited" : "Wrote"} ${target.shown} (+${added} -${removed}).`
    : `Created ${target.shown} (${plural(added, "line")}).`;
  const linked = current && current.stats.nlink > 1 ? ["Its other hard links keep the old content."] : [];
  const report = [done, ...(revision.notes ?? []), ...linked].join(" ");
  return { current, revision, display: { type: "diff", path: target.shown, patch }, report };
}

function load({ seen }: FileContext, target: Target): Current | undefined {
  try {
    const stats = statOf(target);
    if (!stats) return undefined;
    assertRegular(target, stats);
    if (stats.size > MAX_FILE_BYTES) {
      const limit = sizeInWords(MAX_FILE_BYTES);
      throw new Error(`${target.shown} has ${sizeInWords(stats.size)}. Change a file of over ${limit} with a command.`);
    }
    // A rename would get past the file's own permissions, and so would root.
    if ((stats.mode & 0o222) === 0) throw new Error(`${target.shown} is read-only, so it was not changed.`);
    accessSync(target.real, constants.W_OK);
    const bytes = readStart(target.real, stats.size);
    const known = seen.get(target.real);
    return { stats, bytes, knowledge: !known ? "none" : known === fingerprint(stats, bytes) ? "fresh" : "stale" };
  } catch (error) {
    throw explained(error, `Cannot write ${target.shown}`);
  }
}

/** Synchronous, so that nothing of ours comes between the last look and the write. */
function save(context: FileContext, target: Target, { current, revision, display, report }: Prepared): Output {
  assertUnmoved(context.needs.paths, target);
  const now = load(context, target);
  if (now && current ? !now.bytes.equals(current.bytes) : now !== current) {
    throw new Error(`${target.shown} changed while this call was waiting, so nothing was written. Read it again.`);
  }
  if (now?.bytes.equals(revision.bytes)) return { content: `${target.shown} already has this content.` };
  try {
    if (now) replaceFile(target.real, revision.bytes, now.stats);
    else createFile(target.real, revision.bytes);
  } catch (error) {
    throw explained(error, `Cannot write ${target.shown}`, " Nothing was changed.");
  }
  // An edit does not show the model the rest of the file, so it cannot stand in for a read.
  if (!now?.bytes.length || now.knowledge === "fresh") {
    context.seen.set(target.real, fingerprint(statSync(target.real), revision.bytes));
  }
  return { content: report, display };
}
