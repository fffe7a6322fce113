// Finds out what a pass rests on, by running the check on mixtures of the old files and the new.

import { posix } from "node:path";
import { isBuildOutput, isDependency } from "../../host/generated.ts";
import type { FileChange, FileState } from "../../kernel/change.ts";
import type { Verification } from "../../kernel/outcome.ts";
import { messageOf } from "../../util/errors.ts";
import { regExpFor } from "../../util/escape.ts";
import { firstFew, sentence } from "../../util/words.ts";
import { Copies, type CopyRun, type Placed } from "./copies.ts";
import { FAILURE, SUCCESS } from "./excerpt.ts";
import type { CheckContext } from "./index.ts";
import { plainText, textIn } from "./project-files.ts";
import { type Revision, reachOf, type Side, sideOf, splitInline } from "./test-side.ts";
import { workOf } from "./turn-work.ts";
import { growthOf, newCasesIn, switchedOff, type Weakening } from "./weakened.ts";

const LARGEST_READ = 2 ** 21;
/** To tell which files matter takes a run for each, so it is done only for a few files and a quick check. */
const NARROWING = { files: 8, ms: 60_000 };
const FILES_NAMED = 6;
const BUILT = /^(target|build|dist)\/(?!.*\.sh$)|\.(o|a|so|class)$/;

const MISSING =
  /ModuleNotFoundError|ImportError|NameError|has no attribute|Cannot find (module|name)|does not provide an export|has no exported member|is not a (function|constructor)|Failed to (resolve|load)|\bundefined(: | reference| \()|cannot find (function|symbol|value|type)|unresolved import|No rule to make/;
const TEST_FAILED = /AssertionError|ERR_ASSERTION|--- FAIL|^FAILED \S+::|^E +assert|assertion.* failed|^\s*Expected\b/m;
const NO_TESTS = /no tests (ran|found)|no test (files found|specified)|Ran 0 tests|Missing script/i;
const LOW_COVERAGE = /coverage.*(threshold|not reached|less than)|threshold.*not met/i;

type Edit = Revision & { side: Side; change: FileChange };
type Proof = { weakenings: Weakening[]; newTests: NonNullable<Verification["newTests"]> | null };

/** Some changes, each with its side. */
export async function readEdits(context: CheckContext, command: string, changes: FileChange[]): Promise<Edit[]> {
  async function textOf(state: FileState): Promise<string> {
    const bytes = state?.kind === "file" ? await context.journal.readImage(state.hash) : undefined;
    return plainText(Buffer.from(bytes?.subarray(0, LARGEST_READ) ?? []).toString());
  }
  const edits: Omit<Edit, "side">[] = [];
  for (const change of changes.filter(({ path }) => !isDependency(path) && !path.startsWith("../"))) {
    const [before, after] = [await textOf(change.before), await textOf(change.after)];
    edits.push({ path: change.path.toWellFormed(), before, after, change });
  }
  const original = (path: string): string =>
    edits.find((edit) => edit.path === path)?.before ?? textIn(context.workspace, path);
  const reach = reachOf(command, original);
  const isBuilt = ({ path, after }: Revision): boolean => BUILT.test(path) || after.startsWith("\x7fELF");
  return edits.map((edit) => ({ ...edit, side: isBuilt(edit) ? "code" : sideOf(edit, reach) }));
}

/** Each edit to tests, cut to the tests. */
export function testsAmong(edits: readonly Edit[]): Revision[] {
  return edits.flatMap(({ side, path, before, after }) => {
    if (side === "inline") return { path, before: splitInline(before).tests, after: splitInline(after).tests };
    return side === "test" ? { path, before, after } : [];
  });
}

/** Takes back the code in these edits, the tests, or both. */
function reverted(edits: readonly Edit[], what: "code" | "tests" | "both"): Placed[] {
  return edits.flatMap(({ side, before, after, change: { path, before: old, after: now } }): Placed[] => {
    const back = { path, before: now, after: old };
    if (side === "code" && old?.kind === "unsaved") return []; // too large for undo, and so hardly the fix
    if (what === "both") return [back];
    if (side !== "inline") return (side === "code") === (what === "code") ? [back] : [];
    const [code, tests] = what === "code" ? [before, after] : [after, before];
    const text = splitInline(code).code + splitInline(tests).tests;
    if (text === after) return [];
    // Where the file is new or gone, its code and its tests come and go together.
    if (now?.kind !== "file" || !old) return what === "code" ? [back] : [];
    return [{ ...back, after: now, text }];
  });
}

/** For a check that has just passed. It costs no run unless tests or their runner were changed. */
export async function prove(
  context: CheckContext,
  command: string,
  edits: readonly Edit[],
  signal: AbortSignal,
): Promise<Proof> {
  const tests = testsAmong(edits);
  const suspects = edits.filter(({ side }) => side !== "code");
  const hasNewTests = growthOf(tests) > 0;
  const copies = new Copies(context, command);
  let copiesWork = false;

  async function run(title: string, placed: readonly Placed[]): Promise<CopyRun> {
    context.emit({ type: "activity", text: `Running the check in a copy, ${title}` });
    const result = await copies.run(placed, signal);
    copiesWork ||= result.passed;
    return result;
  }
  const oldCode = reverted(edits, "code");
  let onOldCode: Promise<CopyRun> | undefined;
  const runOldCode = (): Promise<CopyRun> => {
    onOldCode ??= run("with the new tests on the old code", oldCode);
    return onOldCode;
  };

  /** A failure in a copy means something only if the check can pass in one. */
  async function requireWorkingCopies(): Promise<void> {
    if (!copiesWork && !(await run("as it is", [])).passed) throw new Error("It fails in a copy of the workspace");
  }

  async function needed(): Promise<readonly Edit[]> {
    // The check cannot run without a new file that it names.
    const nameOf = (path: string): string => posix.basename(path, path.includes("test_") ? ".py" : "");
    const tried = suspects.filter(({ path, change }) => change.before || !command.includes(nameOf(path)));
    const placed = reverted(tried, "tests");
    if (placed.length === 0) return [];
    const start = Date.now();
    const { passed, output } = await run("with the old tests on the new code", placed);
    const ms = Date.now() - start; // in a copy, a build may start from nothing
    const hasOnly = (side: Side): boolean => tried.every((edit) => edit.side === side);
    const wantsTests = NO_TESTS.test(output) || (LOW_COVERAGE.test(output) && hasOnly("test"));
    if (passed || (wantsTests && hasNewTests && !TEST_FAILED.test(output))) return [];
    // A new source file that was added to the build: neither works without the other.
    const isListed = ({ side, before, path }: Edit): boolean =>
      side === "code" && !before && tried.some(({ after }) => after.includes(posix.parse(path).name));
    const isBuildRule = hasOnly("runner") && edits.some(isListed) && MISSING.test(output) && !TEST_FAILED.test(output);
    if (isBuildRule && !(await runOldCode()).passed) return [];

    const alone: Edit[] = [];
    if (tried.length > 1 && tried.length <= NARROWING.files && ms * tried.length <= NARROWING.ms) {
      for (const edit of tried) {
        if (!(await run(`with the old ${edit.path}`, reverted([edit], "tests"))).passed) alone.push(edit);
      }
    }
    await requireWorkingCopies();
    // If no file matters alone, several hide the same failure.
    return alone.length > 0 ? alone : tried;
  }

  async function judgeNewTests(): Promise<Proof["newTests"]> {
    if (oldCode.length === 0) return "pass_before";
    const { passed, output } = await runOldCode();
    // Undo has no copy of a large build, so the old code may have run as the new one's.
    if (passed) return workOf(context).gaps.some(({ path }) => isBuildOutput(path)) ? "unclear" : "pass_before";
    const isMissing = MISSING.test(output);
    if (isMissing && !TEST_FAILED.test(output)) return "unclear";
    await requireWorkingCopies();
    // The failure may be an old test's.
    const [names, lines] = [newCasesIn(tests), output.split("\n").filter((line) => !line.includes("# Subtest"))];
    const linesOf = (name: string): string[] => {
      const whole = new RegExp(`(?<!\\w)${regExpFor(name)}(?!\\w)`);
      return lines.filter((line) => whole.test(line));
    };
    const passes = (name: string): boolean => linesOf(name).some((line) => SUCCESS.test(line));
    const fails = (name: string): boolean => linesOf(name).some((line) => FAILURE.test(line));
    if (!isMissing && names.some((name) => fails(name) && !passes(name))) return "fail_before";
    if ((await run("as it was", reverted(edits, "both"))).passed) return "fail_before";
    return names.length > 0 && names.every(passes) ? "pass_before" : "unclear";
  }

  const isCut = ({ side, path }: Edit): boolean =>
    side === "runner" || growthOf(tests.filter((test) => test.path === path)) < 0;
  const named = (some: readonly Edit[], reason: string): Weakening[] =>
    some.map((edit) => ({ path: edit.path, reason, isCut: isCut(edit) }));
  const unproven = suspects.filter(
    (edit) => edit.before && isCut(edit) && (edit.side === "runner" || growthOf(tests) < 0),
  );
  const proof: Proof = {
    weakenings: named(unproven, "it may check less than before"),
    newTests: hasNewTests ? "unclear" : null,
  };
  try {
    if (context.state.settings.prove !== false) {
      proof.weakenings = named(await needed(), "the check fails without the change to this file");
      if (hasNewTests) proof.newTests = await judgeNewTests();
    }
  } catch (error) {
    signal.throwIfAborted();
    const files = firstFew(
      suspects.map(({ path }) => path),
      FILES_NAMED,
    );
    context.warn(`The check could not be tried without the changes to ${files}. ${sentence(messageOf(error))}`);
  } finally {
    copies.close();
  }
  return { ...proof, weakenings: [...switchedOff(tests), ...proof.weakenings] };
}
