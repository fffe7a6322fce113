// Reads skills, commands and agents, and lists them for the model. It is loaded only where there are any.

import { realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { namesIn } from "../host/files.ts";
import { type Paths, shownPath } from "../host/paths.ts";
import { messageOf } from "../util/errors.ts";
import { firstFew } from "../util/words.ts";
import { cachedIn } from "./file-cache.ts";
import { type Finding, inventory, someOf } from "./findings.ts";
import { type Document, lineOf, parseDocument } from "./front-matter.ts";
import type { Project } from "./load.ts";
import { onlyOnce } from "./offers.ts";
import {
  type Definition,
  filesOf,
  garbledIn,
  type Kind,
  type Place,
  placesOf,
  readPromptFile,
} from "./prompt-files.ts";
import { fingerprint } from "./trust.ts";

const MAX_FILES = 1000;
const MAX_DESCRIPTION = 1024;
/** For each list in the system prompt, in characters: an eighth as many as the window has tokens, up to this. */
const LISTING_BUDGET = 16_000;
/** When descriptions must be cut, one that the user wrote or chose gets this many times the room of a plugin's. */
const OWN_SHARE = 5;
const LEFT_OUT = "\n(There are more, for which there is no room here.)";

const FIELDS = {
  skills: ["name", "description", "disable-model-invocation", "user-invocable", "argument-hint", "allowed-tools"],
  commands: ["description", "argument-hint", "allowed-tools"],
  agents: ["name", "description", "tools", "disallowedtools", "model"],
};
/** These say something of a file, and ask nothing of the agent that reads it. */
const LABELS =
  /^(name|version|license|author|metadata|compatibility|tags|category|origin|color|disable-model-invocation)$/;

/** Every definition of a kind. The first of a name wins, and a bad file is named and skipped. */
async function definitionsOf(kind: Kind, project: Project, warn: (text: string) => void): Promise<Definition[]> {
  const found = new Map<string, Definition>();
  for (const place of placesOf(kind, project)) {
    const read = place.plugin ? readPlugins : readPlace;
    const { definitions, faults } =
      "body" in place ? { definitions: [place], faults: [] } : await read(kind, place, project.paths);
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
    const folders = [...namesIn(place.path).map((name) => join(place.path, name)), ...[...own].map(dirname)];
    return [place.path, ...files, ...folders.filter((path) => !own.has(path))];
  }
  const file = join(paths.dataDir, "plugins", `${fingerprint(JSON.stringify([kind, place])).slice(-16)}.json`);
  return cachedIn(file, sources, () => readPlace(kind, place, paths));
}

/** That of a plugin's is read only when it is used. */
export async function bodyOf(paths: Paths, { path, boundary, plugin, body }: Definition): Promise<string> {
  return plugin ? (await parseDocument(readPromptFile(paths, path, boundary))).body : body;
}

/** For a session: it also says, once, which fields it has no use for. */
export async function loadDefinitions(
  kind: Kind,
  project: Project,
  warn: (text: string) => void,
): Promise<Definition[]> {
  const found = await definitionsOf(kind, project, warn);
  unusedFields(kind, found).forEach(onlyOnce(project.paths, warn));
  return found;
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

export function define(kind: Kind, fileName: string, path: string, document: Document): Definition {
  const name = ((kind !== "commands" && lineOf(document, "name")) || fileName).replace(/\s+/g, "-");
  const described = lineOf(document, "description");
  if (!described && kind !== "commands") throw new Error("its front matter has no description");
  if (!document.body && kind === "commands") throw new Error("it is empty");
  const description = (described || (document.body.split("\n", 1)[0] ?? "")).slice(0, MAX_DESCRIPTION);
  return { ...document, name, description, path };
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
export async function checkDefinitions(kind: Kind, project: Project): Promise<Finding[]> {
  const skipped: string[] = [];
  const found = await definitionsOf(kind, project, (text) => skipped.push(text));
  const names = found.map(({ name }) => (kind === "commands" ? `/${name}` : name));
  const notes = unusedFields(kind, found).map((text): Finding => ({ level: "note", text }));
  const home = `.agents/${kind}/${kind === "skills" ? "NAME/SKILL.md" : "NAME.md"}`;
  return [...inventory(names, skipped, `they go in ${home}`), ...notes];
}
