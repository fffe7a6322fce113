import { accessSync, constants, type Stats, statSync } from "node:fs";
import { patchOf } from "../../host/diff.ts";
import { succeeds } from "../../host/files.ts";
import { isInProject } from "../../host/paths.ts";
import { changeFile } from "../../host/save-file.ts";
import type { Display } from "../../kernel/message.ts";
import type { Action, Effect, Output } from "../../kernel/tool.ts";
import { messageOf } from "../../util/errors.ts";
import { plural, sizeInWords } from "../../util/words.ts";
import { type Encoding, encodingOf } from "./encoding.ts";
import {
  assertRegular,
  assertUnmoved,
  explained,
  type FileContext,
  fingerprint,
  readInto,
  statOf,
  type Target,
} from "./target.ts";

const MAX_FILE_BYTES = 32 * 1024 * 1024;

/** A file as it is on disk, and how that compares with what this agent last saw of it. */
type OnDisk = { stats: Stats; bytes: Buffer; knowledge: "none" | "stale" | "fresh" };

/** What a file is to become. It starts as what is on disk. */
export interface Draft {
  readonly target: Target;
  readonly original: (OnDisk & { encoding: Encoding | undefined }) | undefined;
  /** Undefined for no file. */
  bytes: Buffer | undefined;
  /** Undefined for a binary file. */
  encoding: Encoding | undefined;
  /** The file that this one was before a move, whose mode it takes. */
  movedFrom?: Draft;
  verb: "Edited" | "Wrote";
  readonly notes: Set<string>;
}

/** Works out the drafts. What it throws refuses the call. */
type Drafting = (open: (target: Target) => Promise<Draft>) => Promise<void>;
type Prepared = { drafts: Draft[]; display: Display; report: string };

/** What all the tools that write share: work out the new bytes, show them, and save them if nothing has moved since. */
export async function changing(
  context: FileContext,
  title: string,
  effects: readonly Effect[],
  drafting: Drafting,
): Promise<Action> {
  const preparing = prepare(context, drafting);
  // A refusal can quote a file or betray what is in it. If it may not be read, that must wait for permission.
  const { paths, policy } = context;
  const readable = effects.every(
    (effect) =>
      isInProject(paths, effect.target) &&
      policy.mayRead(effect.target) &&
      (!("via" in effect && effect.via) || policy.mayRead(effect.via)),
  );
  const prepared = await (readable ? preparing : preparing.catch(() => undefined));
  return {
    title,
    effects,
    preview: prepared?.display,
    content: prepared?.drafts.map(({ bytes }) => bytes),
    run: async () => save(context, await preparing),
  };
}

async function prepare(context: FileContext, drafting: Drafting): Promise<Prepared> {
  const opened = new Map<string, Draft>();
  await drafting(async (target) => {
    const known = opened.get(target.real);
    if (known) return known;
    const onDisk = load(context, target);
    const encoding = onDisk && (await encodingOf(onDisk.bytes));
    const original = onDisk && { ...onDisk, encoding };
    const draft: Draft = { target, original, bytes: onDisk?.bytes, encoding, verb: "Edited", notes: new Set() };
    opened.set(target.real, draft);
    return draft;
  });
  const drafts = [...opened.values()].filter(({ original, bytes }) => original || bytes);
  const described = drafts.map(describe);
  const path = drafts.map(({ target }) => target.shown).join(", ");
  const display = { type: "diff", path, patch: described.map(({ patch }) => patch).join("") } as const;
  return { drafts, display, report: described.map(({ report }) => report).join("\n") };
}

function describe(draft: Draft): { patch: string; report: string } {
  const { target, original, bytes, verb, notes } = draft;
  const { patch, added, removed } = patchOf(target.shown, original && textOf(original), textOf(draft));
  let done = `${verb} ${target.shown} (+${added} -${removed}).`;
  if (!original) done = `Created ${target.shown} (${plural(added, "line")}).`;
  else if (!bytes) done = `Deleted ${target.shown}.`;
  else if (isSame(original.bytes, bytes)) done = `${target.shown} already has this content.`;
  else if (original.stats.nlink > 1) notes.add("Its other hard links keep the old content.");
  return { patch, report: [done, ...notes].join(" ") };
}

function textOf({ bytes, encoding }: Pick<Draft, "bytes" | "encoding">): string | undefined {
  return bytes && (encoding ? encoding.codec.decode(bytes.subarray(encoding.bom)) : "(binary content)\n");
}

function isSame(one: Buffer | undefined, other: Buffer | undefined): boolean {
  return one && other ? one.equals(other) : one === other;
}

function load({ seen }: FileContext, target: Target): OnDisk | undefined {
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
    const bytes = readInto(Buffer.allocUnsafe(stats.size), target.real);
    const known = seen.get(target.real);
    return { stats, bytes, knowledge: !known ? "none" : known === fingerprint(stats, bytes) ? "fresh" : "stale" };
  } catch (error) {
    throw explained(error, `Cannot write ${target.shown}`);
  }
}

/** Synchronous, so that nothing of ours comes between the last look and the writes. */
function save(context: FileContext, { drafts, display, report }: Prepared): Output {
  const changes = drafts.flatMap((draft) => {
    const { target, original, bytes } = draft;
    assertUnmoved(context.paths, target);
    const now = load(context, target);
    if (isSame(now?.bytes, original?.bytes)) return isSame(now?.bytes, bytes) ? [] : [{ ...draft, now }];
    throw new Error(`${target.shown} changed while this call was waiting, so nothing was written. Read it again.`);
  });
  const made: { target: Target; takeBack(): void }[] = [];
  // Deletions go last, so that a moved file is somewhere at every moment.
  for (const { target, now, bytes, movedFrom } of changes.toSorted((a, b) => Number(!a.bytes) - Number(!b.bytes))) {
    try {
      const mode = movedFrom?.original?.stats.mode;
      made.unshift({ target, takeBack: changeFile(target.real, now, bytes, mode) });
    } catch (error) {
      const stuck = made.filter(({ takeBack }) => !succeeds(takeBack)).map((change) => change.target.shown);
      const outcome = stuck.length > 0 ? `${stuck.join(", ")} could not be put back.` : "Nothing was changed.";
      throw new Error(`${messageOf(explained(error, `Cannot write ${target.shown}`))} ${outcome}`, { cause: error });
    }
  }
  for (const { target, now, bytes, movedFrom } of changes) {
    // An edit does not show the model the rest of the file, so it cannot stand in for a read.
    const source = movedFrom?.original ?? now;
    if (bytes && (!source?.bytes.length || source.knowledge === "fresh")) {
      context.seen.set(target.real, fingerprint(statSync(target.real), bytes));
    }
  }
  return { content: report, display: changes.length > 0 ? display : undefined };
}
