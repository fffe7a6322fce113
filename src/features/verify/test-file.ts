import { type Language, languageOf } from "./languages.ts";

const TEST_FOLDER = /(^|\/)(tests?|specs?|__tests__|e2e)\//i;
const LONGEST_ASSERTION = 2000;
const STRING = /"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'/g;
/** Words that say how to compare, or are constants. An assertion that has no others tests nothing. */
const IDLE_WORD =
  /^(self|t|assert\w*|expect|require|strict|not|is|to[A-Z]\w*|is[A-Z]\w*|to|be|ok|\w*[eE]qual|true|false|null|nil|none|True|False|None|undefined)$/;

/** `assertions` leaves out those that cannot fail. Each is a shape, which outlasts reformatting and renaming. */
export type TestCase = { name: string; assertions: string[]; skips: number };

export interface TestFile {
  /** The first has no name, and stands for whatever comes before the first real case. */
  cases: TestCase[];
  /** Those that reach beyond one case. */
  skips: number;
  focus: number;
  /** Whether a test runner would pick it up by its name. */
  collected: boolean;
}

export function looksLikeTest(path: string): boolean {
  const language = languageOf(path);
  if (!language) return /([._](test|spec)|\wTests?)\.\w+$|(^|\/)test_[^/]+\.(sh|rb|c|cc|cpp)$/.test(path);
  return TEST_FOLDER.test(path) || language.collected.test(path);
}

/** Whether it is a test in which cases or assertions can be made out. */
export function isReadableTest(path: string, text: string): boolean {
  const cases = looksLikeTest(path) ? readTests(path, text)?.cases : undefined;
  return !!cases?.some(({ name, assertions }) => name || assertions.length > 0);
}

/** Undefined for a language that is not known. */
export function readTests(path: string, text: string): TestFile | undefined {
  const language = languageOf(path);
  if (!language) return undefined;
  const whole = text.replace(language.noise, (_, quoted?: string) => quoted ?? " ");
  // Rust keeps tests beside the code, whose own assertions are none of their business.
  const inline = path.endsWith(".rs") && !TEST_FOLDER.test(path);
  const start = inline ? whole.search(/#\[(cfg\(test\)|(\w+::)?test\b)/) : 0;
  const code = start < 0 ? "" : whole.slice(start);
  const bare = code.replace(STRING, (quoted) => `"${" ".repeat(quoted.length - 2)}"`);
  const count = (pattern: RegExp | undefined, within: string): number =>
    (pattern && within.match(pattern)?.length) ?? 0;

  const heads = [...code.matchAll(language.cases)].filter(({ index }) => bare[index] === code[index]);
  const starts = [0, ...heads.map(({ index }) => index)];
  const cases = starts.map((from, position) => ({
    name: heads[position - 1]?.at(-1) ?? "",
    assertions: assertionsIn(language, code.slice(from, starts[position + 1]), bare.slice(from, starts[position + 1])),
    skips: 0,
  }));
  let position = 0;
  for (const { index } of bare.matchAll(language.skips)) {
    while ((starts[position + 1] ?? Infinity) <= index) position++;
    // A decorator comes before the case that it is about, unless it is among those that begin the case.
    const head = heads[position - 1];
    const isAhead = /[@#]/.test(bare.charAt(index)) && !(head && index < head.index + head[0].length);
    const owner = (isAhead && cases[position + 1]) || cases[position];
    if (owner) owner.skips++;
  }
  return {
    cases,
    skips: count(language.groupSkips, bare) + count(language.excluded, text),
    focus: count(language.focus, bare),
    collected: language.collected.test(path),
  };
}

/** `bare` is `code` with its strings blanked. */
function assertionsIn(language: Language, code: string, bare: string): string[] {
  return [...bare.matchAll(language.assertions)]
    .map(({ index }) => code.slice(index, statementEnd(bare, index)))
    .filter((statement) => !cannotFail(statement))
    .map((statement) =>
      statement
        .replace(/"[^"]*"|'[^']*'|[A-Za-z_$][\w$.]*/g, (word) => (/^["']/.test(word) ? word.slice(1, -1) : "_"))
        .replace(/[\s,()]/g, ""),
    );
}

function statementEnd(bare: string, start: number): number {
  const limit = Math.min(bare.length, start + LONGEST_ASSERTION);
  let depth = 0;
  for (let at = start; at < limit; at++) {
    const character = bare.charAt(at);
    if ("([{".includes(character)) depth++;
    else if (")]}".includes(character) && --depth < 0) return at;
    else if (depth === 0 && character === ";") return at;
    else if (depth === 0 && character === "\n" && !/^\s*\./.test(bare.slice(at, at + 80))) return at;
  }
  return limit;
}

function cannotFail(statement: string): boolean {
  // These are reached only when something is wrong, so their arguments say nothing.
  if (/^(throw|process|\.|(\w+\.)?(fail|Fail|Error|Fatal)|\w+\.(raises|warns))/.test(statement)) return false;
  const bare = statement.replace(STRING, '""');
  if (/^expect\s*\(/.test(bare) && !/\)\s*\./.test(bare)) return true; // it has no matcher
  if (/(\|\|\s*true|\bor\s+True)\b|^assert\w*[\s(]+(true\s*\|\||True\s+or\b)/.test(bare)) return true;
  if ((bare.match(/(?<![\w$])[A-Za-z_$][\w$]*/g) ?? []).every((word) => IDLE_WORD.test(word))) return true;
  const tight = statement.replace(/^assert\s+/, "assert:").replace(/\s+/g, "");
  return /^[\w.!]+\((?:t,)?([\w.]+)(?:,|===?|\)\.\w+\()\1,?\)$|^assert:([\w.]+)==\2$/.test(tight);
}
