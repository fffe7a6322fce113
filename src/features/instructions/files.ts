import { realpathSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { shownPath, withHome } from "../../host/paths.ts";
import {
  findName,
  foldersFromRoot,
  MAX_FILE_KB,
  namesIn,
  type ReadNeeds,
  readPromptFile,
} from "../../settings/typed-files.ts";
import { messageOf } from "../../util/errors.ts";
import { mentionsIn } from "../../util/mentions.ts";

const NAMES = ["AGENTS.md", "CLAUDE.md", "GEMINI.md"];
const MAX_IMPORT_DEPTH = 5;

export interface Instructions {
  path: string;
  text: string;
}

export interface InstructionNeeds extends ReadNeeds {
  /** False for a file that a rule keeps from the model. */
  mayRead(path: string): boolean;
}

/** The user's own instructions, then those from the repository's root down to the workspace, with their imports. */
export function startingInstructions(needs: InstructionNeeds): Instructions[] {
  const { configDir, home } = needs.paths;
  const homes = [configDir, ...[".agents", ".codex", ".claude", ".gemini"].map((name) => join(home, name))];
  const seen = new Set<string>();
  const own = homes.map(fileIn).find((path) => path !== undefined);
  const folders = foldersFromRoot(needs.paths);
  return [
    ...(own ? withImports(needs, own, undefined, seen) : []),
    ...folders.flatMap((folder) => instructionsIn(needs, folder, folders[0], seen)),
  ];
}

/** One folder's instructions. Neither the file nor an import may lead outside `boundary`. */
export function instructionsIn(
  needs: InstructionNeeds,
  folder: string,
  boundary = folder,
  seen = new Set<string>(),
): Instructions[] {
  const path = fileIn(folder) ?? fileIn(join(folder, ".claude"));
  return path ? withImports(needs, path, boundary, seen) : [];
}

export function instructionsText(workspace: string, all: readonly Instructions[]): string {
  return all.map(({ path, text }) => `# Instructions from ${shownPath(workspace, path)}\n\n${text}`).join("\n\n");
}

function fileIn(folder: string): string | undefined {
  const names = namesIn(folder);
  const name = NAMES.map((wanted) => findName(names, wanted)).find((found) => found !== undefined);
  return name && join(folder, name);
}

function withImports(
  needs: InstructionNeeds,
  first: string,
  boundary: string | undefined,
  seen: Set<string>,
): Instructions[] {
  const { paths, warn, mayRead } = needs;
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
      for (const imported of imports.filter(isFile)) add(imported, depth + 1);
    } catch (error) {
      warn(`The instructions in ${shownPath(paths.workspace, path)} are left out: ${messageOf(error)}.`);
    }
  }

  add(first, 0);
  return found;
}

function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
