import { basename, join, resolve } from "node:path";
import { withHome } from "../../host/paths.ts";
import { escapePath } from "../offers.ts";
import { expandGlob } from "../path-rules.ts";
import { essence, isOption, operandsOf, optionsIn } from "./options.ts";
import type { Word } from "./words.ts";

/** The files that a program plainly works on. A guess from its arguments: only the sandbox sees what it opens. */
export type Touched = { read?: readonly Word[]; write?: readonly Word[]; remove?: readonly Word[] };

/** Their arguments are text or names, and they show nothing of what is in a file. */
const NAMES_ONLY = new Set(
  "echo printf cd pushd ls tree du stat file test [ which type basename dirname realpath readlink export".split(" "),
);
const GIT_SHOWS = /^(diff|show|log|blame|grep|cat-file|annotate)$/;
const SEARCH_OPTIONS = "-e -g -t -T -m -A -B -C --glob --iglob --exclude --exclude-dir --include --regexp";

export function filesOf(words: readonly Word[]): Touched {
  const [name, ...args] = essence(words);
  const program = name?.text ?? "";
  const operands = operandsOf(args);
  const options = optionsIn(args.map(({ text }) => text));
  const valuesOf = (start: RegExp): Word[] =>
    args.filter(({ text }) => start.test(text)).map(({ text }) => ({ text: text.replace(start, "") }));
  if (NAMES_ONLY.has(program)) return {};
  switch (program) {
    case "rm":
    case "unlink":
    case "shred":
      return { remove: operands };
    case "mv":
      return { remove: operands.slice(0, -1), write: destinations(operands) };
    case "cp":
    case "ln":
    case "install":
    case "rsync":
      return { read: operands.slice(0, -1), write: destinations(operands) };
    case "tee":
    case "touch":
    case "mkdir":
    case "rmdir":
    case "truncate":
    case "chmod":
    case "chown":
      return { write: operands };
    case "dd":
      return { read: valuesOf(/^if=/), write: valuesOf(/^of=/) };
    case "sed":
    case "perl": {
      const files = options.has("-e") || program === "perl" ? operandsOf(args, "-e") : operands.slice(1);
      const inPlace = args.some(({ text }) => /^(-[Enprs\d]*i|--in-paths)/.test(text));
      return { read: files, write: inPlace ? files : [] };
    }
    case "grep":
    case "egrep":
    case "fgrep":
    case "rg":
      return { read: operandsOf(args, SEARCH_OPTIONS).slice(options.has("-e") || options.has("-f") ? 0 : 1) };
    case "awk":
    case "jq":
      return { read: operands.slice(1) };
    case "find":
      return findFiles(args);
    case "git": {
      const [subcommand, ...paths] = operands;
      if (/^(rm|mv|restore)$/.test(subcommand?.text ?? "") && !options.has("--cached")) return { write: paths };
      return GIT_SHOWS.test(subcommand?.text ?? "") ? { read: paths } : {};
    }
    default: {
      const given = operandsOf(args, "--exclude").map((word) => ({ ...word, text: word.text.replace(/^@/, "") }));
      return { read: [...given, ...valuesOf(/^--(?!exclude|ignore)[\w-]+=@?/)] };
    }
  }
}

/** The last operand, and each source's name inside it in case it is a folder. */
function destinations(operands: readonly Word[]): Word[] {
  const last = operands.at(-1);
  if (!last || operands.length < 2) return [];
  return [last, ...operands.slice(0, -1).map(({ text }) => ({ text: join(last.text, basename(text)) }))];
}

function findFiles(args: readonly Word[]): Touched {
  const texts = args.map(({ text }) => text);
  if (!texts.includes("-delete") && !texts.includes("rm")) return {};
  const picksGit = texts.includes(".git") && !texts.some((text) => /^(-o|-not|!)$/.test(text));
  const starts = args.slice(0, args.findIndex(isOption));
  const takesAll = !texts.some((text) => /^-i?(name|path|regex|empty|newer|[acm](time|min)|size)$/.test(text));
  return takesAll || picksGit ? { remove: starts } : { write: starts };
}

/** The absolute paths that a word may name. Links in them are not followed. */
export function pathsOf({ text, glob }: Word, folders: readonly string[], home: string): string[] {
  if (text === "") return [];
  return folders.flatMap((folder) =>
    glob === undefined
      ? resolve(folder, withHome(home, text))
      : expandGlob(resolve(escapePath(folder), withHome(escapePath(home), glob))),
  );
}
