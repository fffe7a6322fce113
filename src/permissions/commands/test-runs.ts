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
  /^(go|cargo|deno|dotnet|swift|mix|dart|flutter|playwright|bazel|zig|rails) (test|nextest)( |$)/,
  /^(make|just|mvnw?|gradlew?|rake|sbt) (.* )?(tests?|check|verify)( |$)/,
  /^(node|tsx) (.* )?--test( |$)/,
  /^(python[\d.]*|node|tsx|ruby|(ba)?sh) (\S*[/._-])?tests?([._-][\w.-]*)?\.\w+( |$)/,
];
const RUNS_NOTHING = / (--help|-h|--version|--collect-only|--co|--listTests|--list|--no-run|--dry-run)( |$)/;
/** These only show their input, so their status says nothing of it. */
const VIEWER = /^(tail|head|tee|cat|less|more|sed|sort|cut|uniq|tr)\b/;
const FILTER = /^(e?grep|rg)\b(?!.* -(\w*q|-quiet))/;

/** A pipeline or a single command. It `decides` if the whole script fails whenever it does. */
type Step = { node: SyntaxNode; decides: boolean };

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

function runsTests(source: string, { pos, end }: SyntaxNode, paths: Paths): boolean {
  return parseCommand(source.slice(pos, end), paths).parts.some(({ words }) => {
    const line = [programOf(words), ...words.slice(1).map(({ text }) => text)].join(" ");
    return RUNNERS.some((runner) => runner.test(line)) && !RUNS_NOTHING.test(line);
  });
}

/** Undefined if it runs no test. `setsStatus` is whether a failing test surely gives it a failing exit status. */
export function testRunIn(source: string, paths: Paths): { setsStatus: boolean; comesLast: boolean } | undefined {
  const steps = stepsIn(parse(source));
  const tests = steps.filter(({ node }) => runsTests(source, node, paths));
  const setsStatus = tests.every(({ node, decides }) => decides && node.type === "Command");
  return tests.length > 0 ? { setsStatus, comesLast: tests.at(-1) === steps.at(-1) } : undefined;
}

/**
 * Makes `pytest | tail` fail when pytest does. In a check, that goes for any program.
 * Plain `set -o pipefail` would also fail `git log | head`, and any test whose output `head` cuts off.
 */
export function withPipeFailures(source: string, paths: Paths, isCheck = false): string {
  const textOf = ({ pos, end }: SyntaxNode): string => source.slice(pos, end);
  let result = source;
  for (const { node } of stepsIn(parse(source)).reverse()) {
    const stages = node.type === "Pipeline" ? node.commands : [];
    const [first, last] = [stages[0], stages.at(-1)];
    if (!first || !last || first === last || textOf(node).includes("<<")) continue;
    const isShown = VIEWER.test(textOf(last));
    if (!(runsTests(source, node, paths) ? isShown || FILTER.test(textOf(last)) : isShown && isCheck)) continue;
    const drained = stages.map((stage, index) => {
      const pipe = source.slice(stages[index - 1]?.end ?? node.pos, stage.pos);
      return (
        pipe + (index > 0 && /^head\b/.test(textOf(stage)) ? `{ ${textOf(stage)}; cat >/dev/null; }` : textOf(stage))
      );
    });
    result = `${result.slice(0, node.pos)}(set -o pipefail; ${drained.join("")})${result.slice(last.end)}`;
  }
  return result;
}
