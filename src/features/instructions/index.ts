import { existsSync, realpathSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { namesIn, realOrSame, statsOf } from "../../host/files.ts";
import { maskAll } from "../../host/mask.ts";
import { isInside, type Paths, shownPath, withHome } from "../../host/paths.ts";
import type { Feature } from "../../kernel/feature.ts";
import { type Message, textOf } from "../../kernel/message.ts";
import type { Effect } from "../../kernel/tool.ts";
import { type Finding, inventory, shortPath } from "../../settings/findings.ts";
import { onlyOnce } from "../../settings/offers.ts";
import {
  claudeHome,
  codexHome,
  filesOf,
  foldersFromRoot,
  garbledIn,
  MAX_FILE_KB,
  readPromptFile,
} from "../../settings/prompt-files.ts";
import { messageOf } from "../../util/errors.ts";
import { mentionsIn } from "../../util/mentions.ts";
import { remembered } from "../../util/remembered.ts";

const NAMES = ["AGENTS.md", "CLAUDE.md", "GEMINI.md"];
const MAX_IMPORT_DEPTH = 5;
/** Past this, a command is mostly the text of some file. */
const MAX_WORDS = 100;
const WORD = /"([^"\n]+)"|'([^'\n]+)'|([^\s"';&|<>()=*]+)/g;

type Instructions = { path: string; text: string };
/** A file in `.claude/rules/`. One with `appliesTo` waits until a file that it is for is touched. */
type Rule = Instructions & { appliesTo?(path: string): boolean };
/** `mayRead` is false for a file that a rule keeps from the model. `passOver` is told of one that another stands in for. */
type Reader = { paths: Paths; warn(text: string): void; passOver(text: string): void; mayRead(path: string): boolean };

export default {
  open(host) {
    const { paths, policy, workspace } = host;
    const { warn } = host.main;
    const reader = { paths, warn, passOver: onlyOnce(paths, warn), mayRead: (path: string) => !policy.guards(path) };
    const byFolder = new Map<string, string>();
    let starting: string | undefined;
    const rules = remembered(rulesOf);

    function textFor(folder: string): string {
      const text = byFolder.get(folder) ?? instructionsText(workspace, instructionsIn(reader, folder, workspace));
      byFolder.set(folder, text);
      return text;
    }

    return {
      async prompt() {
        const always = (await rules(reader)).filter(({ appliesTo }) => !appliesTo);
        starting ??= instructionsText(workspace, [...startingInstructions(reader), ...always]);
        return [starting];
      },
      // Adds to the conversation the instructions that it lacks, of the subfolders and files that a call touches.
      run:
        (loop) =>
        async ({ action, internal }, proceed) => {
          // The model did not go where a check or a hook goes.
          const effects = action.effects.filter(({ type }) => !internal || type === "read");
          const touched = effects.flatMap((effect) => pathsOf(effect, workspace));
          const applying = (await rules(reader)).filter(({ appliesTo }) => appliesTo && touched.some(appliesTo));
          const texts = [
            ...touched.flatMap((path) => foldersDownTo(workspace, path)).map(textFor),
            ...applying.map((rule) => instructionsText(workspace, [rule])),
          ];
          // As the log will have them, so that they can be found there again.
          for (const text of maskAll(texts, host.keys.values())) {
            if (!text || toldIn(loop.messages()).has(text)) continue;
            toldIn(loop.messages()).add(text);
            loop.tell(text, { keep: true });
          }
          return proceed();
        },
    };
  },
  doctor: {
    async Instructions({ paths }) {
      const [skipped, notes]: [string[], Finding[]] = [[], []];
      const reader: Reader = {
        paths,
        warn: (text) => skipped.push(text),
        passOver: (text) => notes.push({ level: "note", text }),
        mayRead: () => true,
      };
      const names = [...startingInstructions(reader), ...(await rulesOf(reader))].map(({ path }) =>
        shortPath(paths, path),
      );
      return [...inventory(names, skipped, "/init drafts an AGENTS.md"), ...notes];
    },
  },
} satisfies Feature;

/** A rewind may take instructions out of the history, and it also makes that a new array. */
const toldIn = remembered(
  (messages: readonly Message[]) => new Set(messages.filter((one) => one.role === "user" && one.keep).map(textOf)),
);

function foldersDownTo(workspace: string, path: string): string[] {
  return path !== workspace && isInside(workspace, path) ? [...foldersDownTo(workspace, dirname(path)), path] : [];
}

/** A command touches the paths that it names. */
function pathsOf({ type, target }: Effect, workspace: string): string[] {
  if (type !== "exec") return type === "read" || type === "write" ? [target] : [];
  return [...target.matchAll(WORD)]
    .slice(0, MAX_WORDS)
    .map(([word, double, single]) => resolve(workspace, double ?? single ?? word))
    .filter((path) => existsSync(path));
}

/** The user's own instructions, then those from the repository's root down to the workspace, with their imports. */
function startingInstructions(reader: Reader): Instructions[] {
  const { configDir, home } = reader.paths;
  const homes = [
    configDir,
    join(home, ".agents"),
    codexHome(reader.paths),
    claudeHome(reader.paths),
    join(home, ".gemini"),
  ];
  const seen = new Set<string>();
  const own = chosen(reader, homes.flatMap(firstIn));
  const folders = foldersFromRoot(reader.paths);
  return [
    ...own.flatMap((path) => withImports(reader, path, undefined, seen)),
    ...folders.flatMap((folder) => instructionsIn(reader, folder, folders[0], seen)),
  ];
}

/** One folder's instructions. Neither the file nor an import may lead outside `boundary`. */
function instructionsIn(reader: Reader, folder: string, boundary = folder, seen = new Set<string>()): Instructions[] {
  const names = namesIn(folder);
  if (names.length === 0) return [];
  const files = [
    ...filesNamed(NAMES, folder, names),
    ...firstIn(join(folder, ".claude")),
    ...filesNamed(["CLAUDE.local.md"], folder, names),
  ];
  return chosen(reader, files).flatMap((path) => withImports(reader, path, boundary, seen));
}

/** The paths of those that are among the folder's `names`, in any letter case. The exact spelling wins. */
function filesNamed(wanted: readonly string[], folder: string, names: readonly string[]): string[] {
  return wanted.flatMap((one) => {
    const spellings = names.filter((name) => name.length === one.length && name.toLowerCase() === one.toLowerCase());
    const found = spellings.includes(one) ? one : spellings.sort()[0];
    return found ? join(folder, found) : [];
  });
}

function firstIn(folder: string): string[] {
  return filesNamed(NAMES, folder, namesIn(folder)).slice(0, 1);
}

/** The first that is there, and Claude Code's beside it, which tend to add to the first and not to repeat it. */
function chosen({ paths, passOver }: Reader, [first, ...others]: readonly string[]): string[] {
  if (!first) return [];
  const isClaudes = (path: string): boolean => /\/claude(\.local)?\.md$/i.test(path);
  for (const path of others.filter((one) => !isClaudes(one) && realOrSame(one) !== realOrSame(first))) {
    passOver(`${shortPath(paths, path)} is not used, since there is ${shortPath(paths, first)}.`);
  }
  return [first, ...others.filter(isClaudes)];
}

/** The user's own, then the project's. */
async function rulesOf({ paths, warn, mayRead }: Reader): Promise<Rule[]> {
  const folders = foldersFromRoot(paths);
  const rules: Rule[] = [];
  for (const folder of new Set([paths.home, ...folders])) {
    const [own, base, boundary] =
      folder === paths.home ? [claudeHome(paths), paths.workspace] : [join(folder, ".claude"), folder, folders[0]];
    for (const { path } of filesOf("rules", join(own, "rules"))) {
      const { parseDocument } = await import("../../settings/front-matter.ts");
      try {
        const { fields, body } = await parseDocument(readPromptFile(paths, path, boundary));
        if (!mayRead(realpathSync(path))) throw new Error("a rule keeps it from the model");
        garbledIn(paths, path, body).forEach(warn);
        // A list, or one string with commas that are not in braces.
        const globs = [fields.paths ?? []].flat().flatMap((text) => String(text).match(/(?:\{[^{}]*\}|[^,])+/g) ?? []);
        const matches = globs.length > 0 ? await matcherOf(globs) : undefined;
        if (body)
          rules.push({
            path,
            text: body,
            appliesTo: matches && ((file) => isInside(base, file) && matches(relative(base, file))),
          });
      } catch (error) {
        warn(`The instructions in ${shownPath(paths.workspace, path)} are left out: ${messageOf(error)}.`);
      }
    }
  }
  return rules;
}

/** As in `.gitignore`, a name with no slash matches at any depth, and a folder covers what is in it. */
async function matcherOf(globs: readonly string[]): Promise<(path: string) => boolean> {
  const { default: picomatch } = await import("picomatch");
  const anchored = globs
    .map((glob) => glob.trim().replace(/\/$/, ""))
    .map((glob) => (glob.includes("/") ? glob.replace(/^\.?\//, "") : `**/${glob}`));
  return picomatch(
    anchored.flatMap((glob) => [glob, `${glob}/**`]),
    { dot: true, nonegate: true },
  );
}

function instructionsText(workspace: string, all: readonly Instructions[]): string {
  return all.map(({ path, text }) => `# Instructions from ${shownPath(workspace, path)}\n\n${text}`).join("\n\n");
}

function withImports(reader: Reader, first: string, boundary: string | undefined, seen: Set<string>): Instructions[] {
  const { paths, warn, mayRead } = reader;
  const found: Instructions[] = [];
  let room = MAX_FILE_KB * 1024;

  function add(path: string, depth: number): void {
    try {
      const real = realpathSync(path);
      if (seen.has(real)) return;
      if (depth > MAX_IMPORT_DEPTH) throw new Error(`imports nest more than ${MAX_IMPORT_DEPTH} deep`);
      // Each file's imports stay in the workspace, unless the file itself is above it.
      const limit = boundary && depth > 0 && first.startsWith(`${paths.workspace}/`) ? paths.workspace : boundary;
      const text = readPromptFile(paths, path, limit).trim();
      if (!mayRead(real)) throw new Error("a rule keeps it from the model");
      if (text.length > room) throw new Error(`a file and its imports are limited to ${MAX_FILE_KB} kB`);
      room -= text.length;
      seen.add(real);
      garbledIn(paths, path, text).forEach(warn);
      // A copy under another name, as CLAUDE.md often is of AGENTS.md, is given once.
      if (text && !seen.has(text)) found.push({ path, text });
      seen.add(text);
      // `@types/node` and `@someone` are not imports, so what names no file is passed over in silence.
      const imports = mentionsIn(text).map((mention) => resolve(dirname(path), withHome(paths.home, mention)));
      for (const imported of imports.filter((named) => statsOf(realOrSame(named))?.isFile())) add(imported, depth + 1);
    } catch (error) {
      warn(`The instructions in ${shownPath(paths.workspace, path)} are left out: ${messageOf(error)}.`);
    }
  }

  add(first, 0);
  return found;
}
