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
import { ConfigError } from "../util/errors.ts";
import { type Settings, type SettingsSources, settingsSchema } from "./schema.ts";

const MAX_DEPTH = 32;
const PROBLEMS_SHOWN = 10;

/** Makes the reader of a settings file's text. */
export async function settingsParser(features: SettingsSources): Promise<(path: string, text: string) => Settings> {
  const schema = await settingsSchema(features);
  return (path, text) => {
    const { $schema: _, ...settings } = parseWith(schema, path, text);
    return settings;
  };
}

/** Reads JSONC. Throws a ConfigError that names the file, line and key of each problem. */
export function parseWith<T>(schema: z.ZodMiniType<T>, path: string, text: string): T {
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
    .flatMap((issue) => problemsOf(schema, issue))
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

type Issue = z.core.$ZodIssue;
type Problem = { path: readonly PropertyKey[]; message: string };

/** What the validator found, in words for the person who wrote the file. */
export function problemsOf(schema: z.core.$ZodType, issue: Issue): Problem[] {
  const { path } = issue;
  if (issue.code === "unrecognized_keys") {
    return issue.keys.map((name) => ({
      path: [...path, name],
      message: `is not a setting.${hintFor(schema, name, path)}`,
    }));
  }
  if (issue.code !== "invalid_union") return [{ path, message: `must be ${wanted(issue)}.` }];
  // The branch that got past the value's own type is the one that the writer meant.
  const meant = issue.errors.find((branch) =>
    branch.some((inner) => inner.path.length > 0 || inner.code === "unrecognized_keys"),
  );
  if (meant) return meant.flatMap((inner) => problemsOf(schema, { ...inner, path: [...path, ...inner.path] }));
  return [{ path, message: `must be ${issue.errors.flat().map(wanted).join(" or ")}.` }];
}

function wanted(issue: Issue): string {
  const types: Record<string, string> = {
    int: "a whole number",
    array: "a list",
    record: "an object",
    object: "an object",
    boolean: "true or false",
  };
  if (issue.code === "invalid_type") return types[issue.expected] ?? `a ${issue.expected}`;
  if (issue.code === "invalid_value") return issue.values.map((value) => JSON.stringify(value)).join(" or ");
  if (issue.code === "too_big") return `at most ${issue.maximum}`;
  if (issue.code !== "too_small") return "something else";
  if (issue.origin === "number") return `${issue.inclusive ? "at least" : "above"} ${issue.minimum}`;
  return `a ${issue.origin === "array" ? "list" : "string"} that is not empty`;
}

function hintFor(schema: z.core.$ZodType, name: string, parent: readonly PropertyKey[]): string {
  if (/^api_?key$/i.test(name)) return " Keys go in the environment or in .env.";
  const known = keysAt(schema, parent).filter((key) => key !== "$schema");
  const fold = (key: string): string => key.toLowerCase().replace(/[^a-z]/g, "");
  const meant = known.find((key) => fold(key) === fold(name));
  return meant ? ` Write it as "${meant}".` : ` The settings are: ${known.join(", ")}.`;
}

/** The keys that the object at `path` may have. */
function keysAt(schema: z.core.$ZodType | undefined, path: readonly PropertyKey[]): string[] {
  const def = (schema as z.core.$ZodTypes | undefined)?._zod.def;
  const [first, ...rest] = path;
  if (def?.type === "optional") return keysAt(def.innerType, path);
  if (def?.type === "pipe") return keysAt(def.in, path);
  if (def?.type === "union") return def.options.flatMap((option) => keysAt(option, path));
  if (def?.type === "record") return keysAt(def.valueType, rest);
  if (def?.type !== "object") return [];
  return first === undefined ? Object.keys(def.shape) : keysAt(def.shape[String(first)], rest);
}
