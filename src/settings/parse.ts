import {
  createScanner,
  findNodeAtLocation,
  getNodeValue,
  type Node,
  type ParseError,
  parseTree,
  printParseErrorCode,
} from "jsonc-parser";
import type * as z from "zod/mini";
import { readTypedFile } from "../host/files.ts";
import type { Paths } from "../host/paths.ts";
import { ConfigError, messageOf } from "../util/errors.ts";
import { isSettingsFile, type SavedFile, savedPath } from "./files.ts";
import { problemsOf } from "./problems.ts";
import { claudeFileSchema, mcpFileSchema, type SettingsFile, settingsSchema } from "./schema.ts";

const MAX_DEPTH = 32;
const PROBLEMS_SHOWN = 10;

export function readSettingsFile(path: string): SettingsFile {
  return parseSettings(path, read(path));
}

export function readMcpFile(path: string): SettingsFile {
  return parseMcpFile(path, read(path));
}

export function parseMcpFile(path: string, text: string): SettingsFile {
  return { mcpServers: parseWith(mcpFileSchema, path, text).mcpServers };
}

export function parseClaudeFile(path: string, text: string): z.infer<typeof claudeFileSchema> {
  return parseWith(claudeFileSchema, path, text);
}

/** The MCP servers that one file names. */
export function serversIn(paths: Paths, file: SavedFile): Record<string, unknown> {
  const path = savedPath(paths, file);
  return (isSettingsFile(path) && (file === "mcp" ? readMcpFile : readSettingsFile)(path).mcpServers) || {};
}

/** Throws a ConfigError that names the file, line and key of each problem. */
export function parseSettings(path: string, text: string): SettingsFile {
  return parseWith(settingsSchema, path, text);
}

function read(path: string): string {
  try {
    return readTypedFile(path) ?? "";
  } catch (error) {
    throw new ConfigError(`Cannot read ${path}: ${messageOf(error)}`);
  }
}

function parseWith<T>(schema: z.ZodMiniType<T>, path: string, text: string): T {
  const at = (offset: number): string => `${path}:${text.slice(0, offset).split("\n").length}`;
  if (/[\0\ufffd]/.test(text)) throw new ConfigError(`${path} is not UTF-8. Save it as UTF-8.`);
  if (depthOf(text) > MAX_DEPTH) throw new ConfigError(`${path} nests more than ${MAX_DEPTH} levels deep.`);

  const errors: ParseError[] = [];
  const root = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  if (errors[0]) {
    const { error, offset } = errors[0];
    const cause = printParseErrorCode(error)
      .replace(/(?<=.)[A-Z]/g, " $&")
      .toLowerCase();
    const near = text.slice(offset, offset + 1);
    throw new ConfigError(
      `${at(offset)}: not valid JSON: ${cause} ${near ? `at ${JSON.stringify(near)}` : "at the end"}.`,
    );
  }
  const repeated = root && repeatedKey(root);
  if (repeated) throw new ConfigError(`${at(repeated.offset)}: the key "${repeated.value}" is given twice. Keep one.`);

  const parsed = schema.safeParse(root ? getNodeValue(root) : {});
  if (parsed.success) return parsed.data;
  const lines = parsed.error.issues
    .flatMap(problemsOf)
    .slice(0, PROBLEMS_SHOWN)
    .map(({ path: keys, message }) => {
      const where = at(root ? nearestNode(root, keys).offset : 0);
      return `${where}: ${keys.length > 0 ? `"${keys.join(".")}"` : "the whole file"} ${message}`;
    });
  throw new ConfigError(lines.join("\n"));
}

function depthOf(text: string): number {
  const scanner = createScanner(text, true);
  let depth = 0;
  let deepest = 0;
  while (scanner.getPosition() < text.length) {
    scanner.scan();
    const token = text[scanner.getTokenOffset()];
    if (token === "{" || token === "[") deepest = Math.max(deepest, ++depth);
    if (token === "}" || token === "]") depth = Math.max(0, depth - 1);
  }
  return deepest;
}

function repeatedKey(node: Node): Node | undefined {
  const seen = new Set<unknown>();
  for (const child of node.children ?? []) {
    const name = child.type === "property" ? child.children?.[0] : undefined;
    if (name && seen.has(name.value)) return name;
    seen.add(name?.value);
    const inner = repeatedKey(child);
    if (inner) return inner;
  }
  return undefined;
}

function nearestNode(root: Node, keys: readonly PropertyKey[]): Node {
  const node = findNodeAtLocation(root, keys as (string | number)[]);
  return node ? (node.parent?.type === "property" ? node.parent : node) : nearestNode(root, keys.slice(0, -1));
}
