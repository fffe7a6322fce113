import { basename } from "node:path";
import { isCompound, type Reach, type Rule } from "../rules.ts";
import { mayMatch, patternWords, STAR, surelyMatches } from "../wildcard.ts";
import { isLocalProgram, type Part } from "./parse.ts";
import { globalOptions, hasSubcommands, joined, normalized, optionsIn, programOf, type Word } from "./words.ts";

/** Global options that change where a program works or how it prints, and never what it runs. */
const PLAIN_OPTIONS = /^( ?(-C \S+|--prefix \S+|-P|--no-pager|--no-optional-locks|-q|--quiet|--silent))*$/;

/** An allow rule must fit for certain. */
export function allows({ pattern }: Rule, { words, within }: Part): boolean {
  if (pattern === undefined) return true;
  const wanted = patternWords(pattern);
  const fits = (candidate: readonly Word[]): boolean =>
    surelyMatches(wanted.join(" "), joined(candidate)) ||
    (wanted.at(-1) === STAR && surelyMatches(wanted.slice(0, -1).join(" "), joined(candidate)));
  const program = words[0]?.text ?? "";
  const plain = !isLocalProgram(words) && PLAIN_OPTIONS.test(joined(globalOptions(words)));
  if ((!/\s/.test(program) && fits(words)) || (plain && fits(normalized(words)))) return true;
  // `sudo make install` covers the make in it. `sudo *` does not, since it never names make.
  const named = wanted.join(" ").split(" ");
  return (/\s/.test(program) ? wanted : named).includes(program) && within.some(fits);
}

/** A deny or ask rule fits however the program is spelled, and with more arguments than it names. */
export function catches({ pattern }: Rule, { words, within }: Part): "surely" | "maybe" | undefined {
  if (pattern === undefined) return "surely";
  const wanted = patternWords(pattern);
  if (wanted.length > 1 && wanted.at(-1) === STAR) wanted.pop();
  const patterns = [wanted.join(" "), `${wanted.join(" ")} ${STAR}`];
  const spellings = [words, [{ text: programOf(words) }, ...words.slice(1)], normalized(words), ...within.slice(-1)];
  const texts = [...new Set(spellings.map(joined))];
  const some = (test: typeof mayMatch): boolean => patterns.some((one) => texts.some((text) => test(one, text)));
  if (some(surelyMatches) || fitsReordered(wanted, normalized(words))) return "surely";
  return some(mayMatch) ? "maybe" : undefined;
}

/** `rm -rf` fits `rm -f -r x`, and `git push --force` fits `git push origin --force`. */
function fitsReordered(wanted: readonly string[], words: readonly Word[]): boolean {
  const options = [...optionsIn(wanted)];
  if (options.length === 0) return false;
  const texts = words.map(({ text }) => text);
  const given = optionsIn(texts);
  const operands = (all: readonly string[]): string => all.filter((text) => !text.startsWith("-")).join(" ");
  return options.every((one) => given.has(one)) && surelyMatches(`${operands(wanted)} ${STAR}`, `${operands(texts)} `);
}

/** A rule such as `curl * | sh` spans parts, so it is looked for in the command's text. */
export function catchesText(rule: Rule, source: string): boolean {
  if (!isCompound(rule)) return false;
  const spaced = (text: string): string => ` ${text.replace(/[|;&<>()]/g, " $& ")} `.replace(/\s+/g, " ");
  return surelyMatches(STAR + spaced(patternWords(rule.pattern ?? "").join(" ")) + STAR, spaced(source));
}

/** The narrowest rule that lets a part run, and the short one worth keeping, if there is one. */
type Suggestion = { narrow: string; always?: string };

/** With any arguments these could do anything, so only the very command is offered. */
const NO_BLANKET =
  /^(python[\d.]*|pypy3?|node(js)?|tsx|ts-node|ruby|perl|php|lua|java|Rscript|osascript|pwsh|(ba|da|z|k|fi)?sh|source|\.|eval|exec|env|export|declare|alias|trap|xargs|find|[gm]?awk|sed|rm|mv|dd|shred|truncate|chmod|chown|kill|pkill|killall|sudo|doas|su|ssh|scp|rsync|curl|wget|nc|socat|psql|mysql|sqlite3|watch|flock|busybox|chroot|strace|script)$/;
const NO_BLANKET_SUBCOMMAND =
  /^(git (push|reset|clean|checkout|switch|restore|stash|branch|rm|config|rebase|reflog|gc|worktree|update-ref|submodule|bisect)|(docker|podman) (run|exec|rm|compose)|(deno|bun) (run|eval)|gh api|\S+ (un)?publish)$/;
/** Their next word is a script or another subcommand, and belongs in the rule. */
const ONE_MORE_WORD = /^(npx|bunx|uvx|python[\d.]* -m|\S+ (run|exec|dlx|x)|(gh|aws|gcloud) \S+|uv (pip|tool))$/;

const NAME = /^[\w@.][\w@:./-]*$/;
const SHORT = 80;
const LONGEST = 1000;

export function bareRule(reach: Reach): string {
  return reach === "sandboxed" ? "bash" : `bash+${reach}`;
}

/** `fits` says whether a rule would cover the part. A hazard gets no rule wider than itself. */
export function suggest(part: Part, reach: Reach, hazard: boolean, fits: (rule: string) => boolean): Suggestion {
  const ruleOf = (pattern: string): string => `${bareRule(reach)}(${pattern})`;
  const texts = part.words.map(({ text }) => text);
  const start = hazard ? undefined : familyOf(part);
  // Outside the sandbox, even `cat *` would be too much to keep.
  const isTooWide = reach === "unsandboxed" && start?.length === 1;
  const blanket = start && !isTooWide && ruleOf(`${start.map(quoted).join(" ")} *`);
  if (blanket && fits(blanket)) return { narrow: blanket, always: blanket.length <= SHORT ? blanket : undefined };

  let length = 0;
  const end = texts.findIndex((text) => {
    length += text.length;
    return !isWritable(text) || length > LONGEST;
  });
  const words = (end < 0 ? texts : texts.slice(0, end)).map(quoted);
  const variable = end === 0 ? /^\w+=/.exec(texts[0] ?? "")?.[0] : undefined;
  const narrow = ruleOf(variable ? `${variable}*` : [...words, ...(end < 0 ? [] : ["*"])].join(" "));
  if ((end === 0 && !variable) || !fits(narrow)) return { narrow: bareRule(reach) };
  // With no arguments, an interpreter runs whatever it is fed.
  const runsInput = NO_BLANKET.test(basename(texts.findLast((text) => !text.startsWith("-")) ?? ""));
  return { narrow, always: end < 0 && narrow.length <= SHORT && !runsInput ? narrow : undefined };
}

/** The words that say what kind of thing the command does: `git commit`, `npm run build`, `grep`. */
function familyOf({ words }: Part): string[] | undefined {
  const program = programOf(words);
  const texts = (globalOptions(words).length > 0 ? normalized(words) : words).map(({ text }) => text);
  const startOf = (count: number): string => [program, ...texts.slice(1, count)].join(" ");
  let count = hasSubcommands(program) || (program.startsWith("python") && texts[1] === "-m") ? 2 : 1;
  if (NO_BLANKET_SUBCOMMAND.test(startOf(2))) return undefined;
  if (ONE_MORE_WORD.test(startOf(count))) count++;
  const [last, first] = [texts[count - 1] ?? "", texts[0] ?? ""];
  if (!isWritable(first) || first.includes("=") || (count > 1 && !NAME.test(last))) return undefined;
  return NO_BLANKET.test(count === 1 ? program : last) ? undefined : texts.slice(0, count);
}

/** Whether a one-line rule can hold this word. The marks for unknown text are private-use characters. */
function isWritable(text: string): boolean {
  return text !== "" && text.length <= LONGEST && !/[\p{Cc}\p{Co}\u2028\u2029]/u.test(text);
}

function quoted(text: string): string {
  if (/^[^\s'"\\*|;&<>()]*[^\s'"\\*|;&<>():]$/.test(text)) return text;
  return text
    .split(/(['*])/)
    .map((piece, index) => (index % 2 === 1 ? `\\${piece}` : piece && `'${piece}'`))
    .join("");
}
