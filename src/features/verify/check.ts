import { randomUUID } from "node:crypto";
import { utimesSync } from "node:fs";
import { delimiter, extname, join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { makePrivateFolder, PRIVATE_FILE, statsOf, writeAtomic } from "../../host/files.ts";
import { isBuildOutput, isCache, isDependency } from "../../host/generated.ts";
import { outputLimit } from "../../host/output.ts";
import { placeStates } from "../../host/place-states.ts";
import { isCredential } from "../../host/protected-paths.ts";
import type { Confinement } from "../../host/sandbox/sandbox.ts";
import type { CommandResult, RunOptions } from "../../host/shell.ts";
import { copyWorkspace, openScratch } from "../../host/workspace-copy.ts";
import { CHECK_CALL, type FileChange } from "../../kernel/change.ts";
import { withPipeFailures } from "../../permissions/commands/test-runs.ts";
import type { CheckContext } from "./index.ts";
import { touchedSince } from "./project-files.ts";
import { workOf } from "./turn-work.ts";

const DEFAULT_SECONDS = 600;
/** How much output is searched for failures. */
const OUTPUT_READ = 4_000_000;
/** Room for the words round the output. */
const FRAME_LENGTH = 700;
/** Signs that a check failed for being in a copy. */
const OUT_OF_PLACE = /Read-only file system|EROFS|Operation not permitted|command not found|Cannot find package/g;

export const FAILURE =
  /^\s*(not ok|E {2,}|[✖✗×●] )|\b(FAIL(ED|URE)?|ERROR|Traceback|panic(ked)?|AssertionError)\b|\w*(Error|Exception):|\berror(\[\w+\]| TS\d+)?:/;
export const SUCCESS = /^\s*(ok\b|[✔✓√] |PASS\b|--- PASS|# Subtest)|\.\.\. ok$|\bPASSED\b/;
const LIBRARY_FRAME = /^\s+(at )?.*(node:internal|node:async_hooks|node_modules\/)/;
const LINES_BEFORE = 2;
const LINES_AFTER = 24;
const LINE_LENGTH = 400;
/** Totals come last. */
const TAIL_SHARE = 0.25;
const GAP = "[…]";

/** `output` is the useful part of `whole`, and ends by saying how a failed check ended. */
export type CheckRun = { passed: boolean; output: string; whole: string; ms: number };

export type CopyRun = { passed: boolean; timedOut: boolean; output: string };
/** With `text`, the file holds that instead of what its hash names. */
export type Placed = FileChange & { text?: string };

function runOptions({ state }: CheckContext, signal: AbortSignal): RunOptions {
  const timeoutMs = (state.settings.timeoutSeconds ?? DEFAULT_SECONDS) * 1000;
  // Python trusts its bytecode by size and whole seconds, so a quick fix could be judged by the code before it.
  return { signal, timeoutMs, limit: OUTPUT_READ, env: { PYTHONDONTWRITEBYTECODE: "1" } };
}

async function confinementOf(
  context: CheckContext,
  command: string,
  signal: AbortSignal,
): Promise<Confinement | undefined> {
  const { services, shell, mode } = context;
  if (services.commandAccess) return services.commandAccess.confine(command, signal);
  return mode() !== "yolo" && (await shell.sandbox()).available ? { readOnlyWorkspace: mode() === "plan" } : undefined;
}

/** Runs the check in the workspace, confined as the model's commands are. What it writes can be undone. */
export async function runCheck(context: CheckContext, command: string, signal: AbortSignal): Promise<CheckRun> {
  const { shell, perform, mode, emit } = context;
  const sandbox = await confinementOf(context, command, signal);
  const options = { ...runOptions(context, signal), sandbox };
  const note = mode() === "yolo" || (await shell.sandbox()).available ? "" : " (unconfined, since there is no sandbox)";
  let ms = 0;
  async function run(): Promise<CommandResult> {
    emit({ type: "activity", text: `Running the check${note}: ${command}` });
    const start = Date.now();
    const result = await shell.run(withPipeFailures(command, context.paths, true), options);
    ms = Date.now() - start;
    return result;
  }
  const effects = [{ type: "exec", target: command, sandboxed: sandbox !== undefined }] as const;
  const { exitCode, ending, output } = await perform(CHECK_CALL, effects, run, signal);
  signal.throwIfAborted();

  const limit = outputLimit(context.model().contextWindow) - FRAME_LENGTH;
  const passed = exitCode === 0;
  const timeout = `timed out after ${(options.timeoutMs ?? 0) / 1000} s, and was stopped`;
  const notes = passed ? [] : [ending === "timeout" ? timeout : `exit ${exitCode}`];
  if (!passed && output.length > limit) notes.push(saveWhole(shell.outputDir, output));
  const refusals = (await context.services.commandAccess?.notes(command, sandbox, output, !passed)) ?? [];
  const room = Math.max(limit / 2, limit - refusals.join().length);
  const lines = [excerpt(output, room), ...[...refusals, ...notes].map((text) => `[${text}]`)];
  return { passed, ms, whole: output, output: lines.filter(Boolean).join("\n") };
}

function saveWhole(folder: string, output: string): string {
  const path = join(folder, `check-${randomUUID().slice(0, 8)}.txt`);
  try {
    makePrivateFolder(folder);
    writeAtomic(path, output, PRIVATE_FILE);
    return `The whole output is in ${path}`;
  } catch {
    return "The rest of the output could not be saved";
  }
}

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
  const run = await runInCopy(context, command, undone, signal).catch(() => undefined);
  if (!run || run.passed) return run && false;
  const misplaced = run.output.match(OUT_OF_PLACE)?.some((sign) => !failure.whole.includes(sign));
  // The copy is always sandboxed, so a check that was allowed outside may have failed for that alone.
  const isNarrowed =
    mode() !== "yolo" && (await context.shell.sandbox()).available && !(await confinementOf(context, command, signal));
  return run.timedOut || misplaced || isNarrowed ? undefined : true;
}

/** Runs the check in a throw-away copy of the workspace, in which some files have been given other states. */
export async function runInCopy(
  context: CheckContext,
  command: string,
  placed: readonly Placed[],
  signal: AbortSignal,
): Promise<CopyRun> {
  const { paths, journal, shell } = context;
  const scratch = openScratch(paths);
  try {
    const confined = (await shell.sandbox()).available;
    const share = confined && !placed.some(({ path }) => isDependency(path));
    const copy = await copyWorkspace(paths, scratch.path, share, signal);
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
  } finally {
    scratch.close();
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

/** At most `limit` characters of a check's output: the failures, first to last, and the end. */
export function excerpt(output: string, limit: number): string {
  const text = stripVTControlCharacters(output).trim();
  if (text.length <= limit) return text;
  const lines = text
    .split(/\r?\n/)
    .map((line) => (line.length > LINE_LENGTH ? `${line.slice(0, LINE_LENGTH).toWellFormed()}…` : line))
    .filter((line) => !LIBRARY_FRAME.test(line));
  const isFailure = (line: string): boolean => FAILURE.test(line) && !SUCCESS.test(line);
  const room = limit - GAP.length;
  const tail = asManyAsFit(lines.toReversed(), lines.some(isFailure) ? room * TAIL_SHARE : room).reverse();
  let sinceFailure = Infinity;
  const nearFailures = lines.slice(0, lines.length - tail.length).map((line, index) => {
    sinceFailure = isFailure(line) ? 0 : SUCCESS.test(line) ? Infinity : sinceFailure + 1;
    return sinceFailure <= LINES_AFTER || lines.slice(index, index + LINES_BEFORE + 1).some(isFailure) ? line : GAP;
  });
  const oneGapEach = (line: string, index: number, all: string[]): boolean => line !== GAP || all[index - 1] !== GAP;
  const head = asManyAsFit(nearFailures.filter(oneGapEach), room - tail.join("\n").length - 1);
  return [...head, GAP, ...tail].filter(oneGapEach).join("\n");
}

function asManyAsFit(lines: readonly string[], room: number): string[] {
  let used = 0;
  return lines.filter((line) => {
    used += line.length + 1;
    return used <= room;
  });
}
