// Finding and reading the Markdown files that go into a prompt: instructions, skills, commands and agents.

import { existsSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { entriesOf, isFolder, readTypedFile, succeeds } from "../host/files.ts";
import { isInside, type Paths, shownPath } from "../host/paths.ts";
import { isSecret } from "../host/protected-paths.ts";
import { messageOf } from "../util/errors.ts";
import { type Finding, inventory } from "./findings.ts";

export const MAX_FILE_KB = 256;
const OWNERS = [".zencode", ".agents", ".claude"];
const MAX_FILES = 500;
const MAX_DESCRIPTION = 1024;
const MAX_DEPTH = 3;

/** The folders from the repository's root down to the workspace. Outside a repository, only the workspace. */
export function foldersFromRoot({ workspace, home }: Paths): string[] {
  const folders = [workspace];
  for (let folder = workspace; !existsSync(join(folder, ".git")); folder = dirname(folder)) {
    // A repository of dotfiles in the home folder is not the project.
    if (dirname(folder) === folder || dirname(folder) === home) return [workspace];
    folders.unshift(dirname(folder));
  }
  return folders;
}

/** The path of the first of these names that the folder has, in any letter case. The exact spelling wins. */
export function findFile(folder: string, ...wanted: string[]): string | undefined {
  const names = entriesOf(folder).map(({ name }) => name);
  const spellingsOf = (one: string): string[] => names.filter((name) => name.toLowerCase() === one.toLowerCase());
  const [found] = wanted.flatMap((one) => (names.includes(one) ? one : spellingsOf(one).sort()));
  return found && join(folder, found);
}

/**
 * Reads a file that is to go into a prompt, or throws the reason why not. A repository's file must really be
 * inside `boundary`: a clone could otherwise link its instructions to the user's keys.
 */
export function readPromptFile(paths: Paths, path: string, boundary: string | undefined): string {
  const real = realpathSync(path);
  if (boundary !== undefined && !isInside(boundary, real)) throw new Error(`it leads outside ${boundary}`);
  const isOwn = boundary === undefined && /\.md$/i.test(real);
  if (!isOwn && isSecret(paths, real)) throw new Error("it may hold secrets");
  const found = statSync(real);
  if (!found.isFile()) throw new Error("it is not a file");
  if (found.size > MAX_FILE_KB * 1024) throw new Error(`it is larger than ${MAX_FILE_KB} kB`);
  const text = readTypedFile(real) ?? "";
  if (text.includes("\0")) throw new Error("it is not UTF-8 text");
  return text;
}

/** A skill, a custom command or a subagent, from a Markdown file. */
export interface Definition extends Document {
  name: string;
  description: string;
  /** A real path. */
  path: string;
}

type Kind = "skills" | "commands" | "agents";
type Found = { name: string; path: string };

/** Every definition of a kind. The project's wins over the user's, and a bad file is named and skipped. */
async function definitionsOf(kind: Kind, paths: Paths, warn: (text: string) => void): Promise<Definition[]> {
  const folders = foldersFromRoot(paths);
  const ownersIn = (folder: string): string[] => OWNERS.map((owner) => join(folder, owner));
  const filesIn = (bases: readonly string[]): Found[] => bases.flatMap((base) => filesOf(kind, join(base, kind)));
  const projects = filesIn(folders.toReversed().flatMap(ownersIn));
  const files = [...projects, ...filesIn([...ownersIn(paths.home), paths.configDir])];
  if (files.length > MAX_FILES) warn(`Only the first ${MAX_FILES} of ${files.length} ${kind} are loaded.`);

  const found = new Map<string, Definition>();
  for (const [at, { name, path }] of files.slice(0, MAX_FILES).entries()) {
    try {
      const text = readPromptFile(paths, path, at < projects.length ? folders[0] : undefined);
      const definition = define(kind, name, realpathSync(path), await parseDocument(text));
      if (!found.has(definition.name.toLowerCase())) found.set(definition.name.toLowerCase(), definition);
    } catch (error) {
      warn(`${shownPath(paths.workspace, path)} is skipped: ${messageOf(error)}.`);
    }
  }
  return [...found.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** Each kind is read once, when it is first needed. */
export function definitionsOnce(paths: Paths, warn: (text: string) => void): (kind: Kind) => Promise<Definition[]> {
  const byKind: Partial<Record<Kind, Promise<Definition[]>>> = {};
  return (kind) => {
    byKind[kind] ??= definitionsOf(kind, paths, warn);
    return byKind[kind];
  };
}

function filesOf(kind: Kind, base: string, prefix: readonly string[] = []): Found[] {
  const entries = entriesOf(base).map(({ name }) => name);
  return entries.sort().flatMap((entry) => {
    const path = join(base, entry);
    if (entry.startsWith(".")) return [];
    if (kind === "skills") {
      const file = findFile(path, "SKILL.md");
      return file ? [{ name: entry, path: file }] : [];
    }
    if (/\.md$/i.test(entry)) return [{ name: [...prefix, entry.slice(0, -3)].join(":"), path }];
    return prefix.length < MAX_DEPTH && isFolder(path) ? filesOf(kind, path, [...prefix, entry]) : [];
  });
}

function define(kind: Kind, fileName: string, path: string, document: Document): Definition {
  const name = ((kind !== "commands" && lineOf(document, "name")) || fileName).replace(/\s+/g, "-");
  const described = lineOf(document, "description");
  if (!described && kind !== "commands") throw new Error("its front matter has no description");
  if (!document.body && kind === "commands") throw new Error("it is empty");
  const description = (described || (document.body.split("\n", 1)[0] ?? "")).slice(0, MAX_DESCRIPTION);
  return { ...document, name, description, path };
}

/** The folder that holds a skill's own files. */
export function folderOf({ path }: Definition): string | undefined {
  return basename(path).toLowerCase() === "skill.md" ? dirname(path) : undefined;
}

interface Document {
  /** By lower-case name. */
  fields: Readonly<Record<string, unknown>>;
  body: string;
}

/** Other agents let these hold what is not valid YAML, such as `[file] [line]` or `Use when: ...`. */
const LOOSE_FIELD = /^(description|argument-hint|when_to_use|allowed-tools)[ \t]*:[ \t]+(\S.*(?:\n[ \t]+\S.*)*)$/gim;

/** Splits Markdown into its YAML front matter and the rest. Throws if the front matter cannot be read. */
async function parseDocument(text: string): Promise<Document> {
  const opening = /^\s*---[ \t]*\n/.exec(text)?.[0];
  if (!opening) return { fields: {}, body: text.trim() };
  const rest = text.slice(opening.length);
  const closing = /^---[ \t]*$/m.exec(rest);
  if (!closing) throw new Error("its front matter has no closing ---");

  const { default: yaml } = await import("yaml");
  const isValid = (source: string): boolean => succeeds(() => yaml.parse(source, { logLevel: "error" }));
  // Text that was copied from a web page has no-break spaces, which YAML does not take for spaces.
  const source = rest.slice(0, closing.index).replaceAll("\u00a0", " ");
  const asText = (field: string, name: string, value: string): string =>
    isValid(field) ? field : `${name}: '${value.trim().replaceAll("'", "''")}'`;
  const parsed = yaml.parseDocument(isValid(source) ? source : source.replace(LOOSE_FIELD, asText));
  if (parsed.errors[0]) {
    const { message, linePos } = parsed.errors[0];
    const line = (linePos?.[0].line ?? 1) + opening.split("\n").length - 1;
    throw new Error(`line ${line} is not valid YAML (${message.split(" at line ")[0]})`);
  }
  const value: unknown = parsed.toJS() ?? {};
  if (typeof value !== "object" || Array.isArray(value))
    throw new Error("its front matter is not a list of name: value lines");
  const fields = Object.entries(value as object).map(([name, field]) => [name.toLowerCase(), field]);
  return { fields: Object.fromEntries(fields), body: rest.slice(closing.index + closing[0].length).trim() };
}

/** A field as one line of text, or an empty string. */
export function lineOf({ fields }: Document, name: string): string {
  const value = fields[name];
  return typeof value === "string" || typeof value === "number" ? String(value).replace(/\s+/g, " ").trim() : "";
}

/** A section of the system prompt, or nothing if there is nothing to list. */
export function listing(heading: string, lines: readonly string[]): string[] {
  return lines.length > 0 ? [[heading, ...lines].join("\n")] : [];
}

/** For `zencode doctor`. */
export async function checkDefinitions(kind: Kind, paths: Paths, home: string): Promise<Finding[]> {
  const skipped: string[] = [];
  const found = await definitionsOf(kind, paths, (text) => skipped.push(text));
  const names = found.map(({ name }) => (kind === "commands" ? `/${name}` : name));
  return inventory(names, skipped, `they go in .agents/${home}`);
}
