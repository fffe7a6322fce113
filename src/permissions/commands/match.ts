import { isCompound, type Rule } from "../rules.ts";
import { mayMatch, patternWords, STAR, surelyMatches } from "../wildcard.ts";
import { essence, globalOptions, optionsIn, programOf } from "./options.ts";
import { isLocalProgram, type Part } from "./parse.ts";
import { joined, type Word } from "./words.ts";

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
  if ((!/\s/.test(program) && fits(words)) || (plain && fits(essence(words)))) return true;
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
  const spellings = [words, [{ text: programOf(words) }, ...words.slice(1)], essence(words), ...within.slice(-1)];
  const texts = [...new Set(spellings.map(joined))];
  const some = (test: typeof mayMatch): boolean => patterns.some((one) => texts.some((text) => test(one, text)));
  if (some(surelyMatches) || fitsReordered(wanted, essence(words))) return "surely";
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
