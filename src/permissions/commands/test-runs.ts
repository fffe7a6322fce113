// Finds the tests that a command runs, and keeps a pipe from hiding their failure.

import { parse, type SyntaxNode } from "unbash";
import type { Paths } from "../../host/paths.ts";
import { parseCommand } from "./parse.ts";
import { programOf } from "./words.ts";

/** Each is matched against a program's name and its arguments. */
const RUNNERS: readonly RegExp[] = [
  /^(pytest|py\.test|tox|nox|jest|vitest|mocha|ava|rspec|phpunit|pest|ctest|bats|gotestsum)( |$)/,
  /^python[\d.]* (.* )?(-m (pytest|unittest)|manage\.py test)( |$)/,
  /^(npm|pnpm|yarn|bun) (-\S+ ([^-]\S* )?)*(run )?(t|test(:\S+)?|jest|vitest|mocha)( |$)/,
  /^(go|cargo|deno|dotnet|swift|mix|dart|flutter|playwright|bazel|zig|rails|ng|nx|turbo|composer) (run )?(test|nextest)( |$)/,
  /^(make|just|mvnw?|gradlew?|rake|sbt) (.* )?(tests?|check|verify)( |$)/,
  /^(node|tsx) (.* )?--test( |$)/,
  /^((python[\d.]*|node|tsx|ruby|(ba)?sh) )?(\S*[/._-]|run)?tests?([._-][\w.-]*)?\.\w+( |$)/,
];
const RUNS_NOTHING = / (--help|-h|--version|--collect-only|--co|--listTests|--list|--no-run|--dry-run)( |$)/;
/** These only show their input, so their status says nothing of it. */
const VIEWER = /^(tail|head|tee|cat|less|more|sed|sort|cut|uniq|tr)\b/;
const FILTER = /^(e?grep|rg)\b(?!.* -(\w*q|-quiet))/;

/** A pipeline or a single command. It `decides` if the whole script fails whenever it does. */
type Step = { node: SyntaxNode; decides: boolean };
type TestRun = { setsStatus: boolean; comesLast: boolean };

function stepsIn(node: SyntaxNode, decides = true): Step[] {
  switch (node.type) {
    case "Script":
    case "CompoundList":
      return node.commands.flatMap((next, index) => stepsIn(next, decides && index === node.commands.length - 1));
    case "AndOr":
      return node.commands.flatMap((next, index) => stepsIn(next, decides && !node.operators.includes("||", index)));
    case "Statement":
      return node.background ? [] : stepsIn(node.command, decides);
    case "Subshell":
    case "BraceGroup":
      return stepsIn(node.body, decides);
    default:
      return node.type === "Pipeline" && node.prefixes.some(({ type }) => type !== "Time") ? [] : [{ node, decides }];
  }
}

function runsTests(source: string, paths: Paths, step?: SyntaxNode): boolean {
  return parseCommand(source.slice(step?.pos, step?.end), paths).parts.some(({ words }) => {
    const line = [programOf(words), ...words.slice(1).map(({ text }) => text)].join(" ");
    return RUNNERS.some((runner) => runner.test(line)) && !RUNS_NOTHING.test(line);
  });
}

/**
 * Undefined if it runs no test. `setsStatus` is whether a failing test surely gives it a failing exit status, which
 * depends on whether it ran `withPipeFailures`.
 */
export function testRunIn(source: string, paths: Paths, pipesFail = false): TestRun | undefined {
  if (!runsTests(source, paths)) return undefined;
  const steps = stepsIn(parse(source));
  const tests = steps.filter(({ node }) => runsTests(source, paths, node));
  const setsStatus = tests.every(
    (step) =>
      step.decides && (step.node.type === "Command" || (pipesFail && onlyShows(source, step, step === steps.at(-1)))),
  );
  return tests.length > 0 ? { setsStatus, comesLast: tests.at(-1) === steps.at(-1) } : undefined;
}

/** Whether a pipeline ends by showing its output. What `grep` finds may be a question that the next step asks. */
function onlyShows(source: string, { node }: Step, evenGrep: boolean): boolean {
  const last = node.type === "Pipeline" && node.commands.length > 1 ? node.commands.at(-1) : undefined;
  const text = last && !source.slice(node.pos, node.end).includes("<<") ? source.slice(last.pos, last.end) : "";
  return VIEWER.test(text) || (evenGrep && FILTER.test(text));
}

/**
 * Gives `pytest | tail` the exit status of pytest. In a check, that goes for any program.
 * Plain `set -o pipefail` would also fail `git log | head`, and any test whose output `head` cuts off.
 */
export function withPipeFailures(source: string, paths: Paths, isCheck = false): string {
  if (!isCheck && !runsTests(source, paths)) return source;
  let result = source;
  for (const [fromEnd, step] of stepsIn(parse(source)).reverse().entries()) {
    const { node } = step;
    if (node.type !== "Pipeline") continue;
    const isTest = runsTests(source, paths, node);
    if (!(isTest || isCheck) || !onlyShows(source, step, isTest && (isCheck ? step.decides : fromEnd === 0))) continue;
    const stages = node.commands.map(({ pos, end }, index, all) => {
      const [pipe, text] = [source.slice(all[index - 1]?.end ?? node.pos, pos), source.slice(pos, end)];
      // To stop early or find nothing is no failure, unless a check ends by looking for something.
      const isLenient = /^head\b/.test(text) || (FILTER.test(text) && !(isCheck && index === all.length - 1));
      return pipe + (index > 0 && isLenient ? `{ ${text}; cat >/dev/null; }` : text);
    });
    result = `${result.slice(0, node.pos)}(set -o pipefail; ${stages.join("")})${result.slice(node.commands.at(-1)?.end)}`;
  }
  return result;
}
