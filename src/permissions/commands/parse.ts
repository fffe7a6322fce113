import { resolve } from "node:path";
import { type Command, forEachChild, parse, type Redirect, type SyntaxNode } from "unbash";
import { statsOf } from "../../host/files.ts";
import { type Paths, withHome } from "../../host/paths.ts";
import { isKnown } from "../wildcard.ts";
import { launchOf } from "./launchers.ts";
import { globalOptions, heredocText, joined, operandsOf, programOf, textOf, type Word, wordsOf } from "./words.ts";

/** One program that a command would run, or one variable that it would set for them. */
export interface Part {
  words: readonly Word[];
  /** The commands that lead to it, as `sudo make install` does to `make install`. */
  within: readonly (readonly Word[])[];
  /** False for what adds nothing to the parts round it, such as `nice`. Deny rules still see it. */
  needsRule: boolean;
  /** Where it may run: one folder, or two after a `cd` that might fail. */
  folders: readonly string[];
}

export type Redirection = { access: "read" | "write"; target: Word; folders: readonly string[]; truncates: boolean };

export interface Parsed {
  parts: Part[];
  redirections: Redirection[];
  /** Why `parts` may not be all that it runs. */
  unclear?: string;
  /** It is beyond the limits, so it has not been read to the end. */
  tooBig?: boolean;
}

type Scope = Pick<Part, "within" | "needsRule"> & { depth: number; shell: Pick<Part, "folders"> };

const MAX_LENGTH = 1_000_000;
const MAX_PARTS = 5000;
const MAX_VARIABLES = 100;
const MAX_DEPTH = 200;
const MAX_LAUNCHERS = 16;

const CHANGES_FOLDER = /^(cd|pushd)$/;
const ASSIGNMENT = /^[A-Za-z_]\w*=/;
/** Variables that do not choose which code runs. By custom, those in lower case are the script's own. */
const PLAIN_VARIABLE =
  /^(?!npm_|\w*_proxy=)([a-z_][a-z\d_]*|CI|DEBUG|PORT|TZ|TERM|LANG|LC_\w+|(NO|FORCE)_COLOR|(NODE|RAILS|APP)_ENV|RUST_(LOG|BACKTRACE)|PYTHON(UNBUFFERED|DONTWRITEBYTECODE)|GO(OS|ARCH)|CGO_ENABLED)=/;
/** Bash evaluates a subscript such as `a[$(…)]` when it is used as a name or a number, even from inside quotes. */
const LATE_SUBSCRIPT = /^(\w+=)?\w+\[[^\]]*(\$\(|`)/;
const DEVICE = /^\/dev\/(null|zero|u?random|std(in|out|err)|tty|fd\/\d+)$/;

const latest = new WeakMap<Paths, { source: string; parsed: Parsed }>();

/** Finds all that a command would run and redirect, without running any of it. Several features ask of each in turn. */
export function parseCommand(source: string, paths: Paths): Readonly<Parsed> {
  const known = latest.get(paths);
  if (known?.source === source) return known.parsed;
  const parsed = parseAnew(source, paths);
  // Where a `cd` leads depends on the disk, which may change in between.
  const moves = parsed.parts.some(({ words }) => CHANGES_FOLDER.test(programOf(words)));
  if (!moves) latest.set(paths, { source, parsed });
  return parsed;
}

function parseAnew(source: string, { workspace, home }: Paths): Parsed {
  const found: Parsed = { parts: [], redirections: [] };
  let length = 0;

  function giveUp(why: string): void {
    Object.assign(found, { unclear: why, tooBig: true });
  }

  function script(text: string, scope: Scope): void {
    length += text.length;
    if (length > MAX_LENGTH) giveUp("it is too long to check");
    else visit(parse(text), scope);
  }

  function visit(node: SyntaxNode, outer: Scope): void {
    if (outer.depth > MAX_DEPTH) giveUp("it is nested too deeply to check");
    if (found.tooBig) return;
    const forks = /^(Subshell|CommandExpansion|ProcessSubstitution)$/.test(node.type);
    const scope = { ...outer, depth: outer.depth + 1, shell: forks ? { ...outer.shell } : outer.shell };
    if (node.type === "CommandExpansion" && heredocText(node.script) !== undefined) scope.needsRule = false;
    forEachChild(node, (child) => visit(child, scope));
    if (node.type === "Command") command(node, scope);
    else if (node.type === "Redirect") redirect(node, scope);
    else if (node.type === "For") run([{ text: `${node.name.value}=` }], scope, undefined);
    else found.unclear ??= doubtAbout(node);
  }

  function command(node: Command, scope: Scope): void {
    const variables = node.prefix.filter((item) => item.type === "Assignment");
    const input = node.redirects.findLast(({ operator }) => operator.startsWith("<"));
    let fed: string | undefined;
    if (input?.type === "HereDoc") fed = textOf(input.body.parts, input.body.text);
    if (input?.type === "HereString") fed = textOf(input.target?.parts, input.target?.value ?? "");
    run([...variables, ...(node.name ? [node.name] : []), ...node.args].flatMap(wordsOf), scope, fed);
  }

  function run(all: readonly Word[], scope: Scope, fed: string | undefined): void {
    const start = all.findIndex(({ text }) => !ASSIGNMENT.test(text));
    const [variables, words] = start < 0 ? [all, []] : [all.slice(0, start), all.slice(start)];
    if (scope.within.length > MAX_LAUNCHERS) giveUp("it is nested too deeply to check");
    if (found.parts.length > MAX_PARTS || variables.length > MAX_VARIABLES) giveUp("it has too many parts to check");
    if (found.tooBig) return;
    const within = [...scope.within, all];
    const add = (own: readonly Word[], needsRule: boolean): void => {
      found.parts.push({ words: own, within, needsRule, folders: scope.shell.folders });
    };
    for (const variable of variables) if (!PLAIN_VARIABLE.test(variable.text)) add([variable], true);
    if (words.length === 0) return;

    const launch = launchOf(words);
    add(words, scope.needsRule && (launch?.judged !== "inner" || isLocalProgram(words)));
    const program = programOf(words);
    if (CHANGES_FOLDER.test(program)) scope.shell.folders = after(words, scope.shell.folders, home);
    if (program === "git" && /\balias\./i.test(joined(globalOptions(words)))) found.unclear ??= "it defines an alias";
    if (!launch) return;

    const needsRule = scope.needsRule && launch.judged !== "outer";
    const inner = { ...scope, within, needsRule, shell: program === "eval" ? scope.shell : { ...scope.shell } };
    for (const next of launch.commands ?? []) run(next, inner, fed);
    const text = launch.readsScript ? fed : launch.script;
    if (text === undefined ? launch.readsScript : !isKnown(text)) {
      found.unclear ??= `what ${program} would run is not written out in it`;
    }
    if (text !== undefined) script(text, inner);
  }

  function redirect({ operator, target }: Redirect, { shell }: Scope): void {
    if (target?.parts?.[0]?.type === "ProcessSubstitution") return;
    for (const word of target ? wordsOf(target) : []) {
      if (DEVICE.test(word.text) || (operator.endsWith("&") && /^(\d+-?|-)$/.test(word.text))) continue;
      if (/^\/dev\/(tcp|udp)\//.test(word.text)) found.unclear ??= "it redirects to a network address";
      const truncates = operator.includes(">") && !/>>|</.test(operator);
      found.redirections.push({ access: operator.includes(">") ? "write" : "read", target: word, truncates, ...shell });
    }
  }

  script(source, { within: [], needsRule: true, depth: 0, shell: { folders: [workspace] } });
  return found;
}

function doubtAbout(node: SyntaxNode): string | undefined {
  if (node.type === "Script" && node.errors?.[0]) return `it does not parse (${node.errors[0].message})`;
  if ("script" in node && !node.script) return "a substitution in it does not parse";
  const evaluated =
    (node.type === "Word" && LATE_SUBSCRIPT.test(textOf(node.parts, node.value))) ||
    (node.type === "Transform" && node.operand.value === "P");
  return evaluated ? "bash would run text in it as code" : undefined;
}

/** `/usr/bin/git` is git, but `./git` could be anything. */
export function isLocalProgram(words: readonly Word[]): boolean {
  return !/^(\/(usr\/(local\/)?|opt\/homebrew\/)?s?bin\/)?[^/\s]+$/.test(words[0]?.text ?? "");
}

function after(cd: readonly Word[], folders: readonly string[], home: string): readonly string[] {
  const target = operandsOf(cd.slice(1))[0]?.text ?? "~";
  if (!isKnown(target) || target === "-") return folders;
  const next = resolve(folders[0] ?? "/", withHome(home, target));
  return statsOf(next) ? [next] : [next, ...folders.slice(-1)];
}
