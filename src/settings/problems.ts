import type * as z from "zod/mini";
import { settingsSchema } from "./schema.ts";

type Issue = z.core.$ZodIssue;
type Problem = { path: readonly PropertyKey[]; message: string };

/** What the validator found, in words for the person who wrote the file. */
export function problemsOf(issue: Issue): Problem[] {
  const { path } = issue;
  if (issue.code === "unrecognized_keys") {
    return issue.keys.map((name) => ({ path: [...path, name], message: `is not a setting.${hintFor(name, path)}` }));
  }
  if (issue.code !== "invalid_union") return [{ path, message: `must be ${wanted(issue)}.` }];
  // The branch that got past the value's own type is the one that the writer meant.
  const meant = issue.errors.find((branch) =>
    branch.some((inner) => inner.path.length > 0 || inner.code === "unrecognized_keys"),
  );
  if (meant) return meant.flatMap((inner) => problemsOf({ ...inner, path: [...path, ...inner.path] }));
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

function hintFor(name: string, parent: readonly PropertyKey[]): string {
  if (/^api_?key$/i.test(name)) return " Keys go in the environment or in .env.";
  const known = keysAt(settingsSchema, parent).filter((key) => key !== "$schema");
  const fold = (key: string): string => key.toLowerCase().replace(/[^a-z]/g, "");
  const meant = known.find((key) => fold(key) === fold(name));
  return meant ? ` Write it as "${meant}".` : ` The settings are: ${known.join(", ")}.`;
}

/** The keys that the object at `path` may have. */
function keysAt(schema: z.core.$ZodType | undefined, path: readonly PropertyKey[]): string[] {
  const def = (schema as z.core.$ZodTypes | undefined)?._zod.def;
  const [first, ...rest] = path;
  if (def?.type === "optional") return keysAt(def.innerType, path);
  if (def?.type === "union") return def.options.flatMap((option) => keysAt(option, path));
  if (def?.type === "record") return keysAt(def.valueType, rest);
  if (def?.type !== "object") return [];
  return first === undefined ? Object.keys(def.shape) : keysAt(def.shape[String(first)], rest);
}
