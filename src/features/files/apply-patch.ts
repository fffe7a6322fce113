import { isDeepStrictEqual } from "node:util";
import { statsOf } from "../../host/files.ts";
import type { Action } from "../../kernel/tool.ts";
import { messageOf } from "../../util/errors.ts";
import { changing, type Draft } from "./drafts.ts";
import { assertNoPlaceholder, fileTarget, revise, writeTo } from "./edit.ts";
import { appearance, nearestText } from "./likeness.ts";
import { linesAt, placesOf, plainLines } from "./match.ts";
import { type Hunk, joined, parsePatch, type Section } from "./patch-format.ts";
import { effectOn, type FileContext, missing } from "./target.ts";

const MAX_FILES = 1000;
/** Ways to compare lines, the strictest first. */
const COMPARISONS = [(line: string): string => line, (line: string): string => line.trimEnd(), appearance];

export async function planPatch(context: FileContext, { input }: { input: string }): Promise<Action> {
  const parsed = parsePatch(input);
  if (parsed.length > MAX_FILES) throw new Error(`A patch can change at most ${MAX_FILES} files.`);
  const locating = parsed.map(async (section) => {
    const destination = section.moveTo === undefined ? undefined : await fileTarget(context, section.moveTo);
    return { ...section, target: await fileTarget(context, section.path), destination };
  });
  const sections = await Promise.all(locating);
  const written = sections.flatMap(({ target, destination }) => (destination ? [target, destination] : [target]));
  // A move also takes what is in the file to where other rules apply.
  const read = sections.filter(({ kind }) => kind === "Update").map(({ target }) => effectOn(target, "read"));
  const title = `patch ${[...new Set(written.map(({ shown }) => shown))].join(", ")}`;
  return changing(context, title, [...written.map((target) => effectOn(target, "write")), ...read], async (open) => {
    try {
      for (const { target, destination, ...section } of sections) {
        // A draft is of the file that a link leads to, which is not the one that is meant to go.
        if ((section.kind === "Delete" || destination) && statsOf(target.via)?.isSymbolicLink()) {
          throw new Error(`${section.path} is a symbolic link. Move or delete it with a command.`);
        }
        await applySection(context, section, await open(target), destination && (await open(destination)));
      }
    } catch (error) {
      throw new Error(`No part of the patch was applied. ${messageOf(error)}`);
    }
  });
}

async function applySection(context: FileContext, section: Section, draft: Draft, destination?: Draft): Promise<void> {
  const { kind, hunks, path, moveTo } = section;
  if (kind === "Add") return writeTo(context, draft, joined(hunks.flatMap(({ fresh }) => fresh)));
  if (!draft.bytes) throw await missing(context, draft.target);
  const moves = destination && moveTo !== path;
  if (kind === "Update" && hunks.length > 0) applyHunks(context, draft, hunks);
  else if (kind === "Update" && !moves) throw new Error(`It holds no change for ${path}.`);
  if (moves) {
    if (destination.bytes) throw new Error(`${moveTo} exists. To replace it, delete it earlier in the patch.`);
    Object.assign(destination, { bytes: draft.bytes, encoding: draft.encoding, movedFrom: draft.movedFrom ?? draft });
  }
  if (moves || kind === "Delete") draft.bytes = undefined;
}

function applyHunks(context: FileContext, draft: Draft, hunks: readonly Hunk[]): void {
  let cursor = 0;
  revise(context, draft, hunks, (text, hunk, index) => {
    const repeats = hunks.slice(index + 1).filter((later) => isDeepStrictEqual(later.old, hunks[index]?.old)).length;
    const at = locate(plainLines(text), hunk, cursor, repeats);
    assertNoPlaceholder(joined(hunk.old), joined(hunk.fresh));
    cursor = at + hunk.fresh.length;
    return linesAt(text, at, hunk.old, hunk.fresh);
  });
}

/**
 * The line at which a hunk goes: the first place after its anchors, or else the only one after the hunk before.
 * `repeats` is the number of later hunks with the same old lines, each of which needs a place too.
 */
function locate(
  file: readonly string[],
  { anchors, old, fresh, atEnd }: Hunk,
  cursor: number,
  repeats: number,
): number {
  const looks = file.map(appearance);
  let anchor: number | undefined;
  for (const wanted of anchors.map(appearance)) {
    const from = anchor === undefined ? cursor : anchor + 1;
    const starts = (line: string, at: number): boolean => at >= from && line.startsWith(wanted);
    const found = looks.includes(wanted, from) ? looks.indexOf(wanted, from) : looks.findIndex(starts);
    // Models repeat the anchor of the hunk before.
    if (found === -1 && !looks.some((line) => line.startsWith(wanted))) {
      throw new Error(`The line after @@ is not in the file: ${wanted}`);
    }
    if (found !== -1) anchor = found;
  }
  if (old.length === 0) return anchor === undefined || atEnd ? file.length : anchor + 1;

  // Hunks are not always in the file's order.
  for (const from of anchor === undefined ? [cursor, 0] : [anchor]) {
    for (const compared of old.some((line) => line.trim()) ? COMPARISONS : COMPARISONS.slice(0, 1)) {
      const places = placesOf(file, old, compared).filter((at) => at >= from);
      const [first] = places;
      if (first === undefined) continue;
      if (atEnd && places.includes(file.length - old.length)) return file.length - old.length;
      if (anchor !== undefined || places.length <= 1 + repeats) return first;
      const numbers = places.slice(0, 8).map((at) => at + 1);
      throw new Error(`A hunk fits at lines ${numbers.join(", ")}. Add lines round it, or name its function after @@.`);
    }
  }
  const where = anchor === undefined ? "" : ` after line ${anchor + 1}`;
  throw new Error(`A hunk's old lines are not in the file${where}.${nearestText(file, old, fresh.join("\n"))}`);
}
