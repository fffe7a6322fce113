// What the readers share. Only names are ever reported, since a value may be a secret.

import { entriesOf, namesIn, succeeds } from "../../host/files.ts";
import type { Paths } from "../../host/paths.ts";
import type { Json, JsonObject } from "../../kernel/message.ts";
import { checkRules, type List } from "../../permissions/rule-set.ts";
import { shortPath } from "../../settings/findings.ts";
import type { Document } from "../../settings/front-matter.ts";
import { merge, readSettingsText } from "../../settings/load.ts";
import { type Definition, type Kind, type Place, readPromptFile } from "../../settings/prompt-files.ts";
import type { Settings, Setup } from "../../settings/schema.ts";
import { messageOf } from "../../util/errors.ts";
import { isObject, listOf, objectOf, parseJson } from "../../util/json.ts";
import { sentence } from "../../util/words.ts";

/** Claude Code keeps its history in the file that names its servers. */
const MAX_MB = 64;
const RULE_SHOWN = 60;

/** Another agent's two folders, which need not exist. */
export type Folders = { paths: Paths; warn(text: string): void; home: string; project: string | undefined };
export type Reader = (folders: Folders) => Promise<Setup[]>;

/** A set-up while it is being read. */
export class Source implements Setup {
  readonly source: string;
  readonly isHome: boolean;
  readonly unused: string[] = [];
  readonly paths: Paths;
  readonly warn: Folders["warn"];
  settings: Settings = {};

  constructor({ paths, warn }: Folders, name: string, isHome: boolean) {
    this.source = name.startsWith("/") ? shortPath(paths, name) : name;
    this.isHome = isHome;
    this.paths = paths;
    this.warn = warn;
  }

  /** What a project's text files may not lead out of. */
  get boundary(): string | undefined {
    return this.isHome ? undefined : this.paths.workspace;
  }

  add(settings: Settings): void {
    this.settings = merge(this.settings, settings);
  }

  /** Names each key that the reader has not taken. */
  leave(rest: JsonObject, prefix = ""): void {
    this.unused.push(...Object.keys(rest).flatMap((name) => (name === "$schema" ? [] : prefix + name)));
  }

  /** Names those of a folder's entries that are there. */
  leaveFiles(folder: string, names: readonly string[]): void {
    const there = entriesOf(folder).filter(({ name }) => names.includes(name));
    this.unused.push(...there.map((entry) => entry.name + (entry.isDirectory() ? "/" : "")));
  }

  /** JSON, with or without comments, or TOML. A file that is missing is empty, and a broken one is named too. */
  async read(path: string): Promise<JsonObject> {
    try {
      return await parseTable(path, readSettingsText(path, MAX_MB) ?? "");
    } catch (error) {
      this.warn(`${sentence(messageOf(error))} All that it sets is left out.`);
      return {};
    }
  }

  /** The same for a file whose text goes to the model. It throws the reason why it cannot be used. */
  readBounded(path: string): Promise<JsonObject> {
    return parseTable(path, readPromptFile(this.paths, path, this.boundary));
  }

  /** A table, or a list, that may be missing. One of another shape is named. */
  table(value: Json | undefined, name: string): JsonObject {
    if (value != null && !isObject(value)) this.warn(`"${name}" in ${this.source} is left out: it is not an object.`);
    return objectOf(value);
  }

  list(value: Json | undefined, name: string): string[] {
    if (value != null && !Array.isArray(value)) this.warn(`"${name}" in ${this.source} is left out: it is not a list.`);
    return listOf(value).map(String);
  }

  /** `translate` gives one of our entries, or nothing for a server that must be left out. */
  addServers(servers: Json | undefined, translate: (entry: JsonObject, name: string) => JsonObject | undefined): void {
    for (const [name, given] of Object.entries(this.table(servers, "MCP servers"))) {
      const { enabled, disabled, ...entry } = objectOf(given);
      const own = enabled === false || disabled === true ? undefined : translate(entry, name);
      if (own) this.add({ mcpServers: { [name]: own } });
    }
  }

  /** A rule for a tool that we do not have must not stop the run, as a bad one in our own settings would. */
  addRule(list: List, rule: string): void {
    if (succeeds(() => checkRules({ [list]: [rule] }, [rule], this.warn)))
      this.add({ permissions: { [list]: [rule] } });
    else this.unused.push(`the ${list} rule ${JSON.stringify(rule.slice(0, RULE_SHOWN))}`);
  }

  denyTools(server: string, tools: readonly Json[]): void {
    for (const tool of tools) this.addRule("deny", `mcp(${server}/${tool})`);
  }

  /** Adds a folder of the usual Markdown files, if it has anything in it. */
  addFolder(kind: Kind, path: string): void {
    if (namesIn(path).length > 0) this.addPlace(kind, { path, boundary: this.boundary });
  }

  addPlace(kind: Kind, place: Place | Definition): void {
    this.add({ definitions: { [kind]: [place] } });
  }

  /** A command or an agent that is not a Markdown file of the usual kind. */
  async define(kind: Kind, name: string, path: string, read: () => Document | Promise<Document>): Promise<void> {
    const { define } = await import("../../settings/definitions.ts");
    try {
      this.addPlace(kind, { ...define(kind, name, path, await read()), boundary: this.boundary });
    } catch (error) {
      this.warn(`"${name}" in ${shortPath(this.paths, path)} is skipped: ${sentence(messageOf(error))}`);
    }
  }
}

/** For an agent whose two folders have the same layout. */
export function inBoth(read: (source: Source, folder: string) => Promise<void>): Reader {
  return async (folders) => {
    const sources: Source[] = [];
    for (const folder of [folders.home, folders.project ?? []].flat()) {
      const source = new Source(folders, folder, folder === folders.home);
      await read(source, folder);
      sources.push(source);
    }
    return sources;
  };
}

async function parseTable(path: string, text: string): Promise<JsonObject> {
  if (!text.trim()) return {};
  const parseLoosely = /\.toml$/i.test(path) ? parseToml : parseJsonc;
  // Those parsers give objects with no prototype, which `String` refuses.
  const value = parseJson(text) ?? parseJson(JSON.stringify(await parseLoosely(path, text)));
  if (isObject(value)) return value;
  throw new Error(`${path} is not a JSON object.`);
}

async function parseJsonc(path: string, text: string): Promise<unknown> {
  return (await import("../../settings/parse.ts")).parseJsonc(path, text);
}

async function parseToml(path: string, text: string): Promise<unknown> {
  const { parse, TomlError } = await import("smol-toml");
  try {
    return parse(text);
  } catch (error) {
    // The rest of its message quotes the file.
    throw new Error(`${path}:${error instanceof TomlError ? error.line : 1}: ${messageOf(error).split("\n", 1)[0]}`);
  }
}
