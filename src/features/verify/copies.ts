// Runs the check in throw-away copies of the workspace.

import { utimesSync } from "node:fs";
import { delimiter, extname, join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { statsOf } from "../../host/files.ts";
import { isBuildOutput, isCache, isDependency } from "../../host/generated.ts";
import { placeStates } from "../../host/place-states.ts";
import { isCredential } from "../../host/protected-paths.ts";
import type { Confinement } from "../../host/sandbox/sandbox.ts";
import { openScratch, type Scratch } from "../../host/scratch.ts";
import { copyWorkspace } from "../../host/workspace-copy.ts";
import type { FileChange } from "../../kernel/change.ts";
import { withPipeFailures } from "../../permissions/commands/test-runs.ts";
import { type CheckRun, confinementOf, runOptions } from "./check.ts";
import type { CheckContext } from "./index.ts";
import { touchedSince } from "./project-files.ts";
import { workOf } from "./turn-work.ts";

/** Signs that a check failed for being in a copy. */
const OUT_OF_PLACE = /Read-only file system|EROFS|Operation not permitted|command not found|Cannot find package/g;

export type CopyRun = { passed: boolean; timedOut: boolean; output: string };
/** With `text`, the file holds that instead of what its hash names. */
export type Placed = FileChange & { text?: string };

/**
 * Whether the check failed on the files as they were before this turn, which are rebuilt in a throw-away copy.
 * Undefined when that cannot be known.
 */
export async function failedBefore(
  context: CheckContext,
  command: string,
  failure: CheckRun,
  signal: AbortSignal,
): Promise<boolean | undefined> {
  const { paths, session, journal, mode, emit } = context;
  const { changes, gaps } = workOf(context);
  const started = Date.parse(session.records().findLast(({ type }) => type === "turn_start")?.at ?? "");
  for (const { path } of gaps.filter(({ path }) => !isBuildOutput(path))) {
    // Test runners keep caches among the dependencies, so a gap there may be no change at all.
    if (!isDependency(path) || (await touchedSince(paths.workspace, [path], started))) return;
  }
  if (changes.length === 0) return true;

  emit({ type: "activity", text: "Finding out whether it failed before this turn" });
  const undone = journal
    .changes(session.turn())
    .filter(({ path }) => !isCache(path))
    .map(({ path, before, after }): FileChange => ({ path, before: after, after: before }));
  const copies = new Copies(context, command);
  const run = await copies.run(undone, signal).catch(() => undefined);
  copies.close();
  if (!run || run.passed) return run && false;
  const misplaced = run.output.match(OUT_OF_PLACE)?.some((sign) => !failure.whole.includes(sign));
  // The copy is always sandboxed, so a check that was allowed outside may have failed for that alone.
  const isNarrowed =
    mode() !== "yolo" && (await context.shell.sandbox()).available && !(await confinementOf(context, command, signal));
  return run.timedOut || misplaced || isNarrowed ? undefined : true;
}

/** Each run gets a fresh copy, in the place of the one before. */
export class Copies {
  readonly #context: CheckContext;
  readonly #command: string;
  #scratch: Scratch | undefined;

  constructor(context: CheckContext, command: string) {
    this.#context = context;
    this.#command = command;
  }

  /** Runs the check with some files given other states. */
  async run(placed: readonly Placed[], signal: AbortSignal): Promise<CopyRun> {
    const [context, command] = [this.#context, this.#command];
    const { paths, journal, shell } = context;
    this.#scratch ??= openScratch(paths);
    const confined = (await shell.sandbox()).available;
    const share = confined && !placed.some(({ path }) => isDependency(path));
    const copy = await copyWorkspace(paths, this.#scratch.path, share, signal);
    const texts = new Map(placed.flatMap(({ path, text }) => (text === undefined ? [] : [[path, Buffer.from(text)]])));
    await placeStates(
      copy.workspace,
      placed,
      async (hash, path) => texts.get(path) ?? journal.readImage(hash),
      copy.toCopy,
    );
    // An old build that has just been written must not look newer than its sources.
    for (const { path, after } of placed) {
      const isBuilt =
        after?.kind === "file" && (isBuildOutput(path) || extname(path) === (after.mode & 0o100 ? "" : ".o"));
      if (isBuilt) utimesSync(join(copy.workspace, path), 1, 1);
    }
    const granted = confined
      ? ((await confinementOf(context, command, signal)) ?? (await allAccess(context)))
      : undefined;
    const options = runOptions(context, signal);
    const { exitCode, output } = await shell.run(withPipeFailures(copy.toCopy(command), paths, true), {
      ...options,
      cwd: copy.workspace,
      env: { ...copy.env, ...pythonPath(copy.workspace, copy.env.PYTHONPATH ?? paths.env.PYTHONPATH), ...options.env },
      sandbox: granted && {
        ...granted,
        ...copy.restrictions,
        hidden: [...(granted.hidden ?? []), ...copy.restrictions.hidden],
        secrets: granted.secrets?.map(copy.toCopy),
      },
    });
    return { passed: exitCode === 0, timedOut: exitCode === null, output: stripVTControlCharacters(output) };
  }

  close(): void {
    this.#scratch?.close();
  }
}

/** The nearest thing to no sandbox that still keeps a command from the real files. */
async function allAccess({ shell }: CheckContext): Promise<Confinement> {
  const files = (await shell.secretFiles()).map(({ path }) => path);
  return { network: true, secrets: [...files, ...Object.keys(shell.env()).filter(isCredential)] };
}

/** An editable install in an environment outside the project, as Poetry and conda make, leads to the real files. */
function pythonPath(copy: string, given: string | undefined): { PYTHONPATH?: string } {
  const has = (name: string): boolean => statsOf(join(copy, name)) !== undefined;
  if (!["pyproject.toml", "setup.py"].some(has)) return {};
  const root = has("src") && !has("src/__init__.py") ? join(copy, "src") : copy;
  return { PYTHONPATH: [given, root].filter(Boolean).join(delimiter) };
}
