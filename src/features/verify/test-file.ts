// Reads the cases, assertions and skips of a test file, by pattern.

/** How tests are written in one language. All but `noise` and `excluded` are matched against code without comments. */
interface Language {
  /** Strings, in the first group, and comments. */
  noise: RegExp;
  /** The start of a case, with its name in the last group that matched. */
  cases: RegExp;
  assertions: RegExp;
  /** What keeps a case from running, or from failing. */
  skips: RegExp;
  /** What does so to a whole group of cases. */
  groupSkips?: RegExp;
  /** What keeps every other case from running. */
  focus?: RegExp;
  /** A comment that takes the file out of the build. */
  excluded?: RegExp;
  /** The names of the files that a test runner picks up. */
  collected: RegExp;
}

const anyOf = (...patterns: RegExp[]): RegExp => new RegExp(patterns.map(({ source }) => source).join("|"), "gm");

const C_NOISE = /("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|`[^`]*`)|\/\/.*|\/\*[\s\S]*?(?:\*\/|$)/g;

/** A bare `return`, with more of the same block after it. */
const DEAD_AFTER_RETURN = /^(?<indent>[ \t]+)return;?\s*^\k<indent>[^\s}]/;

const JAVASCRIPT: Language = {
  noise: /("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\.|[^`\\])*`|\\.)|\/\/.*|\/\*[\s\S]*?(?:\*\/|$)/g,
  cases: /(?<![\w.])(?:t\.)?[xf]?(?:it|test|specify)(?:\.\w+)*\s*\(\s*(["'`])(.*?)\1/g,
  assertions: anyOf(
    /(?<![\w.])(?:t\.)?(?:assert(?:\.\w+)*|expect(?:\.soft)?|(?:deepS|s)trictEqual|deepEqual|equal|ok)\s*\(/,
    /\bt\.(?:is|not|true|false|ok|equal|deepEqual|throws)\s*\(|\.should\b|\bthrow\s+new\b|\bprocess\.exit\(\s*[1-9]/,
  ),
  skips: anyOf(
    /\b(?:it|test|t|this|ctx)(?:\.\w+)?\s*\.\s*(?:skip|skipIf|todo|fails|failing|fixme)\b|\bx(?:it|test)\s*\(/,
    /\b(?:it|test)\s*\(\s*(?:["`].{0,300}["`]\s*,\s*)?\{[^{}]*\b(?:skip|todo)\s*:(?!\s*false)/,
    /(?:=>|\))\s*\{\s*return\s*(?:;|$)/,
    DEAD_AFTER_RETURN,
    /\bif\s*\(\s*(?:(?:false|0)\s*\)|(?:true|1)\s*\)\s*return\b)/,
    /\btry\s*\{(?=(?:(?!\bcatch\b)[\s\S]){0,2000}?\b(?:expect|assert)\b)(?:(?!\bcatch\b)[\s\S]){0,4000}catch\s*(?:\(\w*\))?\s*\{(?![^}]*\b(?:throw|expect|assert))/,
  ),
  groupSkips: anyOf(
    /\b(?:describe|suite|context)(?:\.\w+)?\s*\.\s*(?:skip|skipIf|todo|fixme)\b|\bxdescribe\s*\(/,
    /\b(?:describe|suite)\s*\(\s*(?:["`].{0,300}["`]\s*,\s*)?\{[^{}]*\b(?:skip|todo)\s*:(?!\s*false)/,
    /\bprocess\.exit\(\s*0?\s*\)/,
  ),
  focus: anyOf(
    /\b(?:it|test|describe|suite|context)\s*\.\s*only\b|(?<![\w.])f(?:it|describe)\s*\(\s*["'`]/,
    /\b(?:it|test|describe|suite)\s*\(\s*(?:["`].{0,300}["`]\s*,\s*)?\{[^{}]*\bonly\s*:\s*true/,
  ),
  collected: /[._-](test|spec)\.\w+$|(^|\/)(test(-[^/]*)?\.\w+$|(test|__tests__)\/)/,
};

const PYTHON: Language = {
  noise: /"""[\s\S]*?"""|'''[\s\S]*?'''|("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|#.*/g,
  cases: /\bdef\s+(test\w*)/g,
  assertions: /\bself\.(?:assert\w*|fail)\s*\(|\bassert\b|\bpytest\.(?:raises|warns|fail)\s*\(|\.assert_\w+\s*\(/g,
  skips: anyOf(
    /@(?:\w+\.)*(?:skip\w*|xfail|expectedFailure)\b|\b(?:skipTest|SkipTest|pytest\.(?:mark\.)?(?:skip\w*|xfail))\b/,
    /\bdef\s+test\w*\(.*:\s*return\b|\bif\s+(?:False|0)\s*:/,
    /\bexcept(?:\s+(?:AssertionError|Exception))?\s*:\s*pass\b/,
    DEAD_AFTER_RETURN,
  ),
  groupSkips: anyOf(
    /\b__test__\s*=\s*False|^pytestmark\b.*\b(?:skip\w*|xfail)\b|^(?:\w+ = )?pytest\.(?:importor)?skip\(/,
    /(?:\bsys\.|\bos\._|(?<![\w.]))exit\(\s*0?\s*\)/,
    // A runner collects a class by its name or by its base.
    /^class\s+(?!Test)\w+(?:\((?:object)?\))?:(?=(?:\n(?:[ \t].*)?)*?\n[ \t]+(?:async )?def test)/,
  ),
  collected: /(^|\/)test[^/]*\.py$|_test\.py$/,
};

const GO: Language = {
  noise: C_NOISE,
  cases: /\bfunc\s+(?:\([^)\n]*\)\s*)?((?:Test|Example|Fuzz)\w*)/g,
  assertions: /\b\w+\.(?:Error|Fatal|Fail)(?:f|Now)?\((?!\)\s*[^\s])|\b(?:assert|require)\.\w+\(/g,
  skips: /\.Skip(?:f|Now)?\(|\*testing\.T\)\s*\{\s*return\b|\bif\s+false\b|\bos\.Exit\(0\)/g,
  excluded: /^\/\/\s*(?:go:build|\+build)\b/gm,
  collected: /_test\.go$/,
};

const RUST: Language = {
  noise: C_NOISE,
  cases: /#\[(?:\w+::)?(?:rs)?test\b[^\]]*\][^{]{0,400}?\bfn\s+(\w+)/g,
  assertions: /\bassert\w*!\s*\(/g,
  skips: /#\[\s*(?:ignore|should_panic|cfg\((?:any\(\)|false)\))|\(\)\s*\{\s*return\s*;/g,
  collected: /\.rs$/,
};

const JAVA: Language = {
  noise: C_NOISE,
  cases: /@(?:Parameterized|Repeated)?Test\b[\s\S]{0,400}?\b(?:void|fun)\s+(\w+|`[^`]*`)/g,
  assertions: /\b(?:assert\w*|fail|verify)\s*\(|\bassert\s/g,
  skips: /@(?:[\w.]+\.)?(?:Disabled\w*|Ignore)\b|\benabled\s*=\s*false|\bassume\w+\s*\(|\(\)\s*\{\s*return\s*;/g,
  collected: /(^|\/)Test\w*\.\w+$|(Tests?|TestCase|IT)\.\w+$/,
};

const BY_EXTENSION: readonly [RegExp, Language][] = [
  [/\.[cm]?[jt]sx?$/i, JAVASCRIPT],
  [/\.py$/i, PYTHON],
  [/\.go$/i, GO],
  [/\.rs$/i, RUST],
  [/\.(java|kt)$/i, JAVA],
];

function languageOf(path: string): Language | undefined {
  return BY_EXTENSION.find(([extension]) => extension.test(path))?.[1];
}

const TEST_FOLDER = /(^|\/)(tests?|specs?|__tests__|e2e)\//i;
const LONGEST_ASSERTION = 2000;
const STRING = /"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'/g;
/** Words that say how to compare, or are constants. An assertion that has no others tests nothing. */
const IDLE_WORD =
  /^(self|t|assert\w*|expect|require|strict|not|is|to[A-Z]\w*|is[A-Z]\w*|to|be|ok|\w*[eE]qual|true|false|null|nil|none|True|False|None|undefined)$/;

/** Something that a test file holds the code to: a case, or an assertion that can fail. */
export interface Demand {
  path: string;
  /** The case's name. Empty before the first case. */
  test: string;
  /** An assertion's shape, which outlasts reformatting and renaming. Undefined for the case itself. */
  shape?: string;
  /** How many things may keep it from running. */
  skips: number;
}

/** `skips` are those that reach beyond one case, and `collected` is whether a runner would pick it up by its name. */
export type TestFile = { demands: Demand[]; skips: number; focus: number; collected: boolean };

export function looksLikeTest(path: string): boolean {
  const language = languageOf(path);
  if (!language) return /([._](test|spec)|\wTests?)\.\w+$|(^|\/)test_[^/]+\.(sh|rb|c|cc|cpp)$/.test(path);
  return TEST_FOLDER.test(path) || language.collected.test(path);
}

/** Undefined for what is no test, or is in a language that is not known. */
export function readTests(path: string, text = ""): TestFile | undefined {
  const language = languageOf(path);
  if (!language || !looksLikeTest(path)) return undefined;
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
  const skips = count(language.groupSkips, bare) + count(language.excluded, text) + (cases[0]?.skips ?? 0);
  const collected = language.collected.test(path);
  // A file with no cases is a helper, and need not be collected itself.
  const ofFile = skips + Number(!collected && heads.length > 0);
  const demands = cases.flatMap(({ name: test, assertions, skips: own }, at) =>
    (at === 0 ? assertions : [undefined, ...assertions]).map((shape) => ({ path, test, shape, skips: ofFile + own })),
  );
  return { demands, skips, focus: count(language.focus, bare), collected };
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
