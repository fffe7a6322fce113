/** How tests are written in one language. All but `noise` and `excluded` are matched against code without comments. */
export interface Language {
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

export function languageOf(path: string): Language | undefined {
  return BY_EXTENSION.find(([extension]) => extension.test(path))?.[1];
}
