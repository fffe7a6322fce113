import { existsSync, realpathSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { realOrSame, statsOf } from "../../host/files.ts";
import { maskAll } from "../../host/mask.ts";
import { isInside, type Paths, shownPath, withHome } from "../../host/paths.ts";
import type { Feature } from "../../kernel/feature.ts";
import { type Message, textOf } from "../../kernel/message.ts";
import type { Effect } from "../../kernel/tool.ts";
import { inventory, shortPath } from "../../settings/findings.ts";
import { findFile, foldersFromRoot, MAX_FILE_KB, readPromptFile } from "../../settings/prompt-files.ts";
import { messageOf } from "../../util/errors.ts";
import { mentionsIn } from "../../util/mentions.ts";
import { remembered } from "../../util/remembered.ts";

const NAMES = ["AGENTS.md", "CLAUDE.md", "GEMINI.md"];
const MAX_IMPORT_DEPTH = 5;
/** Past this, a command is mostly the text of some file. */
const MAX_WORDS = 100;
const WORD = /"([^"\n]+)"|'([^'\n]+)'|([^\s"';&|<>()=*]+)/g;

type Instructions = { path: string; text: string };
/** `mayRead` is false for a file that a rule keeps from the model. */
type Reader = { paths: Paths; warn(text: string): void; mayRead(path: string): boolean };

export default {
  open(host) {
    const { paths, policy, workspace } = host;
    const reader = { paths, warn: host.main.warn, mayRead: (path: string) => !policy.guards(path) };
    const byFolder = new Map<string, string>();
    let starting: string | undefined;

    function textFor(folder: string): string {
      const text = byFolder.get(folder) ?? instructionsText(workspace, instructionsIn(reader, folder, workspace));
      byFolder.set(folder, text);
      // As the log will have it, so that it can be found there again.
      return maskAll(text, host.keys.values());
    }

    return {
      prompt() {
        starting ??= instructionsText(workspace, startingInstructions(reader));
        return [starting];
      },
      // Adds to the conversation the instructions that it lacks, of the subfolders that a call touches.
      run:
        (loop) =>
        ({ action, internal }, proceed) => {
          // The model did not go where a check or a hook goes.
          const effects = action.effects.filter(({ type }) => !internal || type === "read");
          const touched = effects.flatMap((effect) => pathsOf(effect, workspace));
          for (const text of touched.flatMap((path) => foldersDownTo(workspace, path)).map(textFor)) {
            if (!text || toldIn(loop.messages()).has(text)) continue;
            toldIn(loop.messages()).add(text);
            loop.tell(text, { keep: true });
          }
          return proceed();
        },
    };
  },
  doctor: {
    Instructions({ paths }) {
      const skipped: string[] = [];
      const found = startingInstructions({ paths, warn: (text) => skipped.push(text), mayRead: () => true });
      const names = found.map(({ path }) => shortPath(paths, path));
      return inventory(names, skipped, "/init drafts an AGENTS.md");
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
  const homes = [configDir, ...[".agents", ".codex", ".claude", ".gemini"].map((name) => join(home, name))];
  const seen = new Set<string>();
  const own = homes.map((folder) => findFile(folder, ...NAMES)).find((path) => path !== undefined);
  const folders = foldersFromRoot(reader.paths);
  return [
    ...(own ? withImports(reader, own, undefined, seen) : []),
    ...folders.flatMap((folder) => instructionsIn(reader, folder, folders[0], seen)),
  ];
}

/** One folder's instructions. Neither the file nor an import may lead outside `boundary`. */
function instructionsIn(reader: Reader, folder: string, boundary = folder, seen = new Set<string>()): Instructions[] {
  const path = findFile(folder, ...NAMES) ?? findFile(join(folder, ".claude"), ...NAMES);
  return path ? withImports(reader, path, boundary, seen) : [];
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
      if (text) found.push({ path, text });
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
