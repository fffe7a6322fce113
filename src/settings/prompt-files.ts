// Finding and reading the Markdown files that go into a prompt: instructions, skills, commands and agents.

import { existsSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { entriesOf, readTypedFile, succeeds } from "../host/files.ts";
import { isInside, type Paths, shownPath } from "../host/paths.ts";
import { isSecret } from "../host/protected-paths.ts";
import { messageOf } from "../util/errors.ts";
import { parseJson } from "../util/json.ts";
import { firstFew } from "../util/words.ts";
import { cachedIn } from "./file-cache.ts";
import { type Finding, inventory, someOf } from "./findings.ts";
import type { Project } from "./load.ts";
import { onlyOnce } from "./offers.ts";
import { fingerprint } from "./trust.ts";

export const MAX_FILE_KB = 256;
const OWNERS = [".zencode", ".agents", ".claude"];
const MAX_FILES = 1000;
const MAX_DESCRIPTION = 1024;
const MAX_DEPTH = 3;
const DEFINITION_PATH = /\/(skills|commands|agents|rules)\//;
/** For each list in the system prompt, in characters: an eighth as many as the window has tokens, up to this. */
const LISTING_BUDGET = 16_000;
/** When descriptions must be cut, one that the user wrote or chose gets this many times the room of a plugin's. */
const OWN_SHARE = 5;
const LEFT_OUT = "\n(There are more, for which there is no room here.)";

export const KINDS = ["skills", "commands", "agents"] as const;
const FIELDS = {
  skills: ["name", "description", "disable-model-invocation", "user-invocable", "argument-hint", "allowed-tools"],
  commands: ["description", "argument-hint", "allowed-tools"],
  agents: ["name", "description", "tools", "disallowedtools", "model"],
};
/** Those whose values must be parsed. Any other can stay as it was written. */
const READ_FIELDS =
  /^(name|description|disable-model-invocation|user-invocable|(disallowed)?tools|model|paths|permission)$/;
/** These say something of a file, and ask nothing of the agent that reads it. */
const LABELS =
  /^(name|version|license|author|metadata|compatibility|tags|category|origin|color|disable-model-invocation)$/;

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

/** Where Claude Code keeps the user's own files. */
export function claudeHome({ env, home }: Paths): string {
  return env.CLAUDE_CONFIG_DIR || join(home, ".claude");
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
  const real = realpathSync.native(path);
  if (boundary !== undefined && !isInside(boundary, real)) throw new Error(`it leads outside ${boundary}`);
  // To look for secrets is slow, and there may be hundreds of skills.
  const isOwn = /\.md$/i.test(real) && (boundary === undefined || (real === path && DEFINITION_PATH.test(path)));
  if (!isOwn && isSecret(paths, real)) throw new Error("it may hold secrets");
  const found = statSync(real);
  if (!found.isFile()) throw new Error("it is not a file");
  if (found.size > MAX_FILE_KB * 1024) throw new Error(`it is larger than ${MAX_FILE_KB} kB`);
  const text = readTypedFile(real) ?? "";
  if (text.includes("\0")) throw new Error("it is not UTF-8 text");
  return text;
}

/** Bytes that are not UTF-8 have been read as U+FFFD. */
export function garbledIn(paths: Paths, path: string, text: string): string[] {
  const warning = `${shownPath(paths.workspace, path)} is not UTF-8, so the model gets it garbled. Save it as UTF-8.`;
  return text.includes("\ufffd") ? [warning] : [];
}

/** A folder of Markdown files, or one such file. */
export interface Place {
  path: string;
  /** The repository or plugin that it came with, which it may not lead out of. The user's own have none. */
  boundary?: string;
  /** The name of that plugin, which goes before each name. */
  plugin?: string;
}

/** A skill, a custom command or a subagent. Its `path` is real. For its text, use `bodyOf`. */
export interface Definition extends Document, Place {
  name: string;
  description: string;
}

export type Kind = (typeof KINDS)[number];
export type Definitions = Partial<Record<Kind, readonly (Place | Definition)[]>>;
type Found = { name: string; path: string };
type Context = Pick<Project, "paths" | "settings">;

/** The project's win over the user's, and within each, ours over those of other agents. */
function placesOf(kind: Kind, { paths, settings }: Context): (Place | Definition)[] {
  const folders = foldersFromRoot(paths);
  const homes = [join(paths.home, ".zencode"), join(paths.home, ".agents"), claudeHome(paths), paths.configDir];
  const imported = settings.definitions?.[kind] ?? [];
  const isProjects = ({ boundary, plugin }: Place): boolean => boundary !== undefined && !plugin;
  return [
    ...folders
      .toReversed()
      .flatMap((folder) => OWNERS.map((owner) => ({ path: join(folder, owner, kind), boundary: folders[0] }))),
    ...imported.filter(isProjects),
    ...homes.map((folder) => ({ path: join(folder, kind) })),
    ...imported.filter((place) => !isProjects(place)),
  ];
}

/** Every definition of a kind. The first of a name wins, and a bad file is named and skipped. */
async function definitionsOf(kind: Kind, context: Context, warn: (text: string) => void): Promise<Definition[]> {
  const found = new Map<string, Definition>();
  for (const place of placesOf(kind, context)) {
    const read = place.plugin ? readPlugins : readPlace;
    const { definitions, faults } =
      "body" in place ? { definitions: [place], faults: [] } : await read(kind, place, context.paths);
    for (const fault of faults) warn(fault);
    for (const one of definitions) if (!found.has(one.name.toLowerCase())) found.set(one.name.toLowerCase(), one);
  }
  return [...found.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
}

type Contents = { definitions: Definition[]; faults: string[] };

async function readPlace(kind: Kind, { path: base, boundary, plugin }: Place, paths: Paths): Promise<Contents> {
  const { definitions, faults }: Contents = { definitions: [], faults: [] };
  const files = filesOf(kind, base);
  if (files.length > MAX_FILES)
    faults.push(`Only the first ${MAX_FILES} of ${files.length} ${kind} in ${base} are loaded.`);
  for (const { name, path } of files.slice(0, MAX_FILES)) {
    try {
      const text = readPromptFile(paths, path, boundary);
      faults.push(...garbledIn(paths, path, text));
      const own = define(kind, name, realpathSync.native(path), await parseDocument(text));
      definitions.push(plugin ? { ...own, boundary, plugin, name: `${plugin}:${own.name}`, body: "" } : own);
    } catch (error) {
      faults.push(`${shownPath(paths.workspace, path)} is skipped: ${messageOf(error)}.`);
    }
  }
  return { definitions, faults };
}

/** A plugin may have hundreds of files, which seldom change, so they are not read at each start. */
function readPlugins(kind: Kind, place: Place, paths: Paths): Promise<Contents> {
  function sources(): string[] {
    const files = filesOf(kind, place.path).map(({ path }) => path);
    // A new file shows in its folder, but within a skill's own folder it changes nothing.
    const own = new Set(kind === "skills" ? files.map(dirname) : files);
    const folders = [...entriesOf(place.path).map(({ name }) => join(place.path, name)), ...[...own].map(dirname)];
    return [place.path, ...files, ...folders.filter((path) => !own.has(path))];
  }
  const file = join(paths.dataDir, "plugins", `${fingerprint(JSON.stringify([kind, place])).slice(-16)}.json`);
  return cachedIn(file, sources, () => readPlace(kind, place, paths));
}

/** That of a plugin's is read only when it is used. */
export async function bodyOf(paths: Paths, { path, boundary, plugin, body }: Definition): Promise<string> {
  return plugin ? (await parseDocument(readPromptFile(paths, path, boundary))).body : body;
}

/** Each kind is read once, when it is first needed. */
export function definitionsOnce(context: Context, warn: (text: string) => void): (kind: Kind) => Promise<Definition[]> {
  const byKind: Partial<Record<Kind, Promise<Definition[]>>> = {};
  return (kind) => {
    byKind[kind] ??= definitionsOf(kind, context, warn).then((found) => {
      unusedFields(kind, found).forEach(onlyOnce(context.paths, warn));
      return found;
    });
    return byKind[kind];
  };
}

function unusedFields(kind: Kind, definitions: readonly Definition[]): string[] {
  const owners = new Map<string, string[]>();
  for (const { name, fields } of definitions) {
    for (const field in fields) {
      if (fields[field] === undefined || FIELDS[kind].includes(field) || LABELS.test(field)) continue;
      owners.set(field, [...(owners.get(field) ?? []), name]);
    }
  }
  const named = [...owners].map(([field, names]) => `${field} (${firstFew(names, 2)})`);
  return named.length > 0 ? [`These fields of ${kind} are not used: ${someOf(named)}.`] : [];
}

/** A skill is a folder with a `SKILL.md`, at any depth. Any other file is named for its path, as in `git:sync`. */
export function filesOf(kind: Kind | "rules", base: string, ending = ".md", names: readonly string[] = []): Found[] {
  const hasEnding = (name: string): boolean => name.toLowerCase().endsWith(ending);
  if (kind !== "skills" && hasEnding(base)) {
    return [{ name: (names.join(":") || basename(base)).slice(0, -ending.length), path: base }];
  }
  const entries = names.length > MAX_DEPTH || !existsSync(base) ? [] : entriesOf(base);
  const skill = kind === "skills" && entries.find(({ name }) => name.toLowerCase() === "skill.md");
  if (skill) return [{ name: basename(base), path: join(base, skill.name) }];
  return entries
    .filter((entry) => !entry.name.startsWith(".") && (!entry.isFile() || hasEnding(entry.name)))
    .map(({ name }) => name)
    .sort()
    .flatMap((name) => filesOf(kind, join(base, name), ending, [...names, name]));
}

export function define(kind: Kind, fileName: string, path: string, document: Document): Definition {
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

export interface Document {
  /** By lower-case name. */
  fields: Readonly<Record<string, unknown>>;
  body: string;
}

/** Other agents let these hold what is not valid YAML, such as `[file] [line]` or `Use when: ...`. */
const LOOSE_FIELD = /^(description|argument-hint|when_to_use|allowed-tools)[ \t]*:[ \t]+(\S.*(?:\n[ \t]+\S.*)*)$/gim;

/** Splits Markdown into its YAML front matter and the rest. Throws if the front matter cannot be read. */
export async function parseDocument(text: string): Promise<Document> {
  const opening = /^\s*---[ \t]*\n/.exec(text)?.[0];
  if (!opening) return { fields: {}, body: text.trim() };
  const rest = text.slice(opening.length);
  const closing = /^---[ \t]*$/m.exec(rest);
  if (!closing) throw new Error("its front matter has no closing ---");

  // Text that was copied from a web page has no-break spaces, which YAML does not take for spaces.
  const source = rest.slice(0, closing.index).replaceAll("\u00a0", " ");
  const body = rest.slice(closing.index + closing[0].length).trim();
  const plain = plainFields(source);
  if (plain) return { fields: plain, body };

  const { default: yaml } = await import("yaml");
  const isValid = (source: string): boolean => succeeds(() => yaml.parse(source, { logLevel: "error" }));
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
  return { fields: Object.fromEntries(fields), body };
}

/** What nearly every file has: the library would take longer over a few hundred of them than the whole start does. */
function plainFields(source: string): Document["fields"] | undefined {
  const fields: Record<string, unknown> = {};
  for (const entry of source.split(/\n(?=[^\s-])/).filter((text) => /^[^#]/.test(text.trim()))) {
    const [, key, text = ""] = /^([\w-]+):(\s.*|)$/s.exec(entry) ?? [];
    const name = key?.toLowerCase();
    if (!name || name in fields) return undefined;
    const value = text.trim();
    const block = /^[>|][+-]?\n(.*)$/s.exec(value)?.[1];
    const words =
      /^\p{L}/u.test(value) && !/\s#|\n\s*:|^(true|false|null)$|^[\w*-]+:\s/i.test(value) ? value : undefined;
    fields[name] = block ?? words ?? parseJson(value) ?? (READ_FIELDS.test(name) ? undefined : value);
    if (fields[name] === undefined) return undefined;
  }
  return fields;
}

/** A field as one line of text, or an empty string. */
export function lineOf({ fields }: Document, name: string): string {
  const value = fields[name];
  return typeof value === "string" || typeof value === "number" ? String(value).replace(/\s+/g, " ").trim() : "";
}

/** Of a list, parsed or as it was written, or of entries with commas or spaces between. */
export function entriesIn(field: unknown): string[] {
  return String(field).match(/[\w*][^\s,()"'\]]*(\([^()]*\))?/g) ?? [];
}

/** `label` goes before each description. */
export type Listing = { heading: string; label(definition: Definition): string };

/**
 * A section of the system prompt, or nothing if there is nothing to list. To stay within the budget it takes the
 * `brief` form, then cuts descriptions, and last leaves names out, those of plugins first.
 */
export function listing(all: readonly Definition[], window: number, full: Listing, brief = full): string[] {
  const budget = Math.min(window / 8, LISTING_BUDGET);
  let whole = full.heading;
  for (const one of all) if (whole.length <= budget) whole += `\n- ${full.label(one)}: ${one.description}`;
  if (all.length === 0) return [];
  if (whole.length <= budget) return [whole];

  const weightOf = ({ plugin }: Definition): number => (plugin ? 1 : OWN_SHARE);
  const lines = new Map<Definition, string>();
  let room = budget - brief.heading.length - LEFT_OUT.length;
  for (const one of all.toSorted((a, b) => weightOf(b) - weightOf(a))) {
    const start = `\n- ${brief.label(one)}: `;
    if (start.length > room) break;
    lines.set(one, start);
    room -= start.length;
  }
  // The shortest first, so that the others get what those do not need.
  let weights = [...lines.keys()].reduce((sum, one) => sum + weightOf(one), 0);
  for (const one of [...lines.keys()].sort((a, b) => a.description.length - b.description.length)) {
    const cut = one.description.slice(0, Math.floor((room * weightOf(one)) / weights)).toWellFormed();
    lines.set(one, lines.get(one) + cut);
    room -= cut.length;
    weights -= weightOf(one);
  }
  return [[brief.heading, ...lines.values(), lines.size < all.length ? LEFT_OUT : ""].join("")];
}

/** For `zencode doctor`. */
export async function checkDefinitions(kind: Kind, context: Context, home: string): Promise<Finding[]> {
  const skipped: string[] = [];
  const found = await definitionsOf(kind, context, (text) => skipped.push(text));
  const names = found.map(({ name }) => (kind === "commands" ? `/${name}` : name));
  const notes = unusedFields(kind, found).map((text): Finding => ({ level: "note", text }));
  return [...inventory(names, skipped, `they go in .agents/${home}`), ...notes];
}
