const RUNNER = "python3? -m (?:unittest|pytest)|pytest|(?:npm|pnpm|yarn|cargo|make|go) test|node --test";
/** Only in backticks or parentheses, and with arguments that look like flags or paths, is it sure to be a command. */
const TEST_COMMAND = new RegExp(
  String.raw`(?<=[\x60(])(?:cd [\w./-]+ && )?(?:\w+ run )?(?:${RUNNER})(?: (?=\w*[-./:])[\w./:=-]+)*(?=[\x60)])`,
);
/** How unittest, pytest, TAP, Go and Cargo begin the report of one test, and how unittest ends the last. */
const BOUNDARY = /^(FAIL\b|ERROR\b|_{3,} \S|not ok |--- FAIL|---- \S|Ran \d+ test)/;
/** Rules, blank lines, and the lines of a stack that only say where. */
const NOISE = /^[^\p{L}\p{N}]*$|^Traceback|^\s+(File "|at )/u;
/** Where there is such a line, it and its neighbours say what went wrong. */
const EXCEPTION = /^E {3}|^[\w.]*(Error|Exception)\b/;
const MOST = { lines: 12, width: 160 };

export function testCommandIn(prompt: string): string | undefined {
  return TEST_COMMAND.exec(prompt)?.[0];
}

/** The gist of the first failure in a test run's output. */
export function firstFailure(output: string): string {
  const all = output.split("\n").filter((line) => !NOISE.test(line));
  const [start, end] = all.flatMap((line, index) => (BOUNDARY.test(line) ? [index] : []));
  // A build that fails has its errors before its one line of verdict.
  const lines = start === all.length - 1 || end === (start ?? 0) + 1 ? all : all.slice(start, end);
  const thrown = lines.findIndex((line) => EXCEPTION.test(line));
  const isKept = (index: number): boolean =>
    index === 0 || index === lines.length - 1 || (thrown < 0 ? index < MOST.lines : Math.abs(index - thrown) <= 1);
  return lines.flatMap((line, index) => (isKept(index) ? [line.slice(0, MOST.width)] : [])).join("\n");
}
