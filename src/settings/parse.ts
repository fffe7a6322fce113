import {
  findNodeAtLocation,
  getNodeValue,
  type JSONVisitor,
  type Node,
  parseTree,
  printParseErrorCode,
  visit,
} from "jsonc-parser";
import * as z from "zod/mini";
import { ConfigError } from "../util/errors.ts";
import { type Settings, type SettingsSources, settingsSchema } from "./schema.ts";

const MAX_DEPTH = 32;
const PROBLEMS_SHOWN = 10;
const JSONC = { allowTrailingComma: true, allowEmptyContent: true };

/** Makes the reader of a settings file's text. */
export async function settingsParser(features: SettingsSources): Promise<(path: string, text: string) => Settings> {
  const schema = await settingsSchema(features);
  return (path, text) => {
    const { $schema: _, ...settings } = parseWith(schema, path, text);
    return settings;
  };
}

export function parseJsonc(path: string, text: string): unknown {
  return parseWith(z.unknown(), path, text);
}

/** Reads JSONC. Throws a ConfigError that names the file, line and key of each problem. */
export function parseWith<T>(schema: z.ZodMiniType<T>, path: string, text: string): T {
  const at = (offset: number): string => `${path}:${text.slice(0, offset).split("\n").length}`;
  if (/[\0\ufffd]/.test(text)) throw new ConfigError(`${path} is not UTF-8. Save it as UTF-8.`);
  // The keys so far, of each object or list that is open.
  const open: Set<string>[] = [];
  function begin(): void {
    if (open.push(new Set()) > MAX_DEPTH) throw new ConfigError(`${path} nests more than ${MAX_DEPTH} levels deep.`);
  }
  const visitor: JSONVisitor = {
    onObjectBegin: begin,
    onArrayBegin: begin,
    onObjectEnd: () => open.pop(),
    onArrayEnd: () => open.pop(),
    onObjectProperty(name, offset) {
      if (open.at(-1)?.has(name)) throw new ConfigError(`${at(offset)}: the key "${name}" is given twice. Keep one.`);
      open.at(-1)?.add(name);
    },
    onError(error, offset) {
      const cause = printParseErrorCode(error).replace(/(?<=.)[A-Z]/g, " $&");
      const near = offset < text.length ? JSON.stringify(text[offset]) : "the end";
      throw new ConfigError(`${at(offset)}: not valid JSON: ${cause.toLowerCase()} at ${near}.`);
    },
  };
  visit(text, visitor, JSONC);

  const root = parseTree(text, [], JSONC);
  const parsed = schema.safeParse(root ? getNodeValue(root) : {}, IN_WORDS);
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.flatMap(problemsOf).slice(0, PROBLEMS_SHOWN);
  const lines = problems.map(({ path: keys, message }) => {
    const where = at(root ? nearestNode(root, keys).offset : 0);
    return `${where}: ${keys.length > 0 ? `"${keys.join(".")}"` : "the whole file"} ${message}`;
  });
  throw new ConfigError(lines.join("\n"));
}

function nearestNode(root: Node, keys: readonly PropertyKey[]): Node {
  const node = findNodeAtLocation(root, keys as (string | number)[]);
  return node ? (node.parent?.type === "property" ? node.parent : node) : nearestNode(root, keys.slice(0, -1));
}

type Problem = { path: readonly PropertyKey[]; message: string };

/** For `safeParse`: each issue's message then says what would have been right. */
export const IN_WORDS = { error: wanted };

/** What the validator found, in words for the person who wrote the file. */
export function problemsOf(issue: z.core.$ZodIssue): Problem[] {
  const { path, message } = issue;
  if (issue.code === "unrecognized_keys") {
    return issue.keys.map((name) => ({ path: [...path, name], message: `is not a setting. ${hint(name, message)}` }));
  }
  if (issue.code !== "invalid_union") return [{ path, message: `must be ${message}.` }];
  // The branch that got past the value's own type is the one that the writer meant.
  const meant = issue.errors.find((branch) =>
    branch.some((inner) => inner.path.length > 0 || inner.code === "unrecognized_keys"),
  );
  if (meant) return meant.flatMap((inner) => problemsOf({ ...inner, path: [...path, ...inner.path] }));
  const choices = issue.errors.flat().map((inner) => inner.message);
  return [{ path, message: `must be ${choices.join(" or ")}.` }];
}

function wanted(issue: z.core.$ZodRawIssue): string {
  const types: Record<string, string> = {
    int: "a whole number",
    array: "a list",
    record: "an object",
    object: "an object",
    boolean: "true or false",
  };
  if (issue.code === "unrecognized_keys") return Object.keys((issue.inst as z.ZodMiniObject).shape).join(" ");
  if (issue.code === "invalid_type") return types[issue.expected] ?? `a ${issue.expected}`;
  if (issue.code === "invalid_value") return issue.values.map((value) => JSON.stringify(value)).join(" or ");
  if (issue.code === "too_big") return `at most ${issue.maximum}`;
  if (issue.code !== "too_small") return "something else";
  if (issue.origin === "number") return `${issue.inclusive ? "at least" : "above"} ${issue.minimum}`;
  return `a ${issue.origin === "array" ? "list" : "string"} that is not empty`;
}

function hint(name: string, keys: string): string {
  if (/^api_?key$/i.test(name)) return "Keys go in the environment or in .env.";
  const known = keys.split(" ").filter((key) => key !== "$schema");
  const fold = (key: string): string => key.toLowerCase().replace(/[^a-z]/g, "");
  const meant = known.find((key) => fold(key) === fold(name));
  return meant ? `Write it as "${meant}".` : `The settings are: ${known.join(", ")}.`;
}
