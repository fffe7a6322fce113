import { delimiter, isAbsolute, join } from "node:path";
import { realOrSame, statsOf } from "../../host/files.ts";
import { isInProject, type Paths } from "../../host/paths.ts";
import { isKnown } from "../wildcard.ts";
import { parseCommand } from "./parse.ts";
import { globalOptions, type Word } from "./words.ts";

/** No argument makes one of these write a file or run a program. */
const ALWAYS =
  /^(cd|pwd|echo|true|ls|cat|head|tail|wc|nl|cut|tr|[ef]?grep|diff|cmp|stat|du|jq|which|basename|dirname|realpath|readlink)$/;
const none =
  (option: RegExp) =>
  (args: readonly string[]): boolean =>
    !args.some((arg) => option.test(arg));
const LINES = /^((\d+|\$)(,(\d+|\$|\+\d+))?p;? ?)+$/;
const GIT_READS = /^(status|diff|log|show|blame|grep|ls-files|ls-tree|rev-parse|rev-list|shortlog|cat-file)$/;

/** These only read with such arguments. */
const SOMETIMES: ReadonlyMap<string, (args: readonly string[]) => boolean> = new Map([
  ["printf", ([format = ""]) => !/^-|%[^%a-z]*l*n/i.test(format)], // `-v` and `%n` set a variable
  ["find", none(/^-(delete|exec|ok|fprint|fls)/)],
  ["rg", none(/^--(pre|hostname-bin)/)],
  ["sort", none(/^-[^-]*[oT]|^--[oct]/)],
  ["uniq", (args) => args.every((arg) => /^-[a-z]+$/.test(arg))],
  ["sed", ([flag, script = "", ...files]) => flag === "-n" && LINES.test(script) && none(/^-/)(files)],
]);

const DOUBTFUL = [
  /\$[{([]|`|\(\(|\[\[|\}[<>]/, // can set a variable, such as PATH
  /\/dev\/(?!null)/, // can name a file that was opened for reading
  /(?<!process|meta)\.env|\$[A-Z]/, // may raise a question about a secret
];
/** With these, a program's name and arguments no longer say what it does. */
const REDEFINES = /^(BASH_ENV|BASH_FUNC_.*|RIPGREP_CONFIG_PATH)$/;

/**
 * Whether all of a command is programs that only read, whatever is in the files. In doubt it is not. Git runs what its
 * config names, so it counts only where a sandbox will make sure.
 */
export function onlyReads(source: string, paths: Paths, isSandboxed: boolean): boolean {
  const { parts, redirections, unclear } = parseCommand(source, paths);
  if (unclear || DOUBTFUL.some((pattern) => pattern.test(source))) return false;
  if (parts.length === 0 || redirections.some(({ access }) => access === "write")) return false;
  if (Object.keys(paths.env).some((name) => REDEFINES.test(name))) return false;
  const allRead = parts.every(({ words }) => {
    const [program = "", ...args] = words.map(({ text }) => text);
    const isPlain = words.every(({ text, glob }) => isKnown(glob ?? text) && !mayBecomeOption(glob));
    // The sandbox's refusal must show, for the command to be run again.
    const isGitRead = program === "git" && isSandboxed && !/\/dev\/null|>&-/.test(source) && gitReads(words);
    return ALWAYS.test(program) || isGitRead || (isPlain && SOMETIMES.get(program)?.(args));
  });
  return allRead && !parts.some(({ words }) => isShadowed(words[0]?.text ?? "", paths));
}

/** A file can be named `-delete`. */
function mayBecomeOption(glob: Word["glob"]): boolean {
  return glob !== undefined && !/^[\w./]/.test(glob);
}

function gitReads(words: readonly Word[]): boolean {
  const [subcommand, ...args] = words.slice(1 + globalOptions(words).length);
  if (args.some(({ text }) => /^--ou|^-O|^--op/.test(text))) return false;
  const lists = subcommand?.text === "branch" && args.every((arg) => /^(-[arv]+|--show-current)$/.test(arg.text));
  return lists || GIT_READS.test(subcommand?.text ?? "");
}

/** The project's own `ls`, as in node_modules/.bin, could be anything. */
function isShadowed(program: string, paths: Paths): boolean {
  return (paths.env.PATH ?? "").split(delimiter).some((folder) => {
    const path = join(folder, program);
    return !isAbsolute(folder) || (statsOf(path) && [folder, path].some((one) => isInProject(paths, realOrSame(one))));
  });
}
