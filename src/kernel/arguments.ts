import type { Schema } from "@cfworker/json-schema";
import { messageOf } from "../util/errors.ts";
import { isObject, listOf, objectOf, outline, parseJson } from "../util/json.ts";
import { remembered } from "../util/remembered.ts";
import { fitted } from "./json-types.ts";
import type { Json, JsonObject } from "./message.ts";
import type { Spellings, Tool, ToolSpec } from "./tool.ts";
import { folded } from "./tool-names.ts";

const PROBLEMS_SHOWN = 5;
/** Other agents' tools have these, to say why a call is made. They change nothing. */
const REMARKS = "description explanation instruction instructions justification reason";

/** `unused` names what was sent to one of our tools, and means nothing to it. */
export type Arguments = { input: JsonObject; unused: string[] };

/** The one place where a call's raw JSON is parsed and repaired: first its names, then its shape, then its types. */
export function readArguments(tool: Tool, raw: string, calledAs = tool.name): Arguments {
  const { parameters, spellings } = tool;
  const strays = new Map<string, Json | undefined>();
  const given = parsed(tool, raw);
  const ours = [...Object.keys(objectOf(parameters.properties)), ...Object.keys(spellings?.names ?? {})];
  const named = spellings ? renamed(given, ours, spellings, strays) : given;
  const repaired = tool.repair?.(named, calledAs) ?? named;
  const input = fitted(repaired, parameters, {
    root: parameters,
    numbersSurvive: () => numbersSurvive(raw),
    // What another's tool does with a name that its schema lacks is its own affair.
    rename: (value, names) => (spellings && value !== repaired ? renamed(value, names, spellings, strays) : value),
  }) as JsonObject;

  // To run without `dry_run: true` or `append: true` would do what was not asked for.
  const isLenient = tool.readOnly && !spellings?.strict;
  const weighty = [...strays].flatMap(([name, value]) => (value === false || isLenient ? [] : [name]));
  if (weighty.length > 0) throw new Error(badArguments(tool, [`- ${tool.name} cannot use ${weighty.join(", ")}.`]));
  return { input, unused: [...strays.keys()] };
}

function parsed({ parameters, spellings }: Tool, raw: string): JsonObject {
  const sole = (text: string): JsonObject => ({ [String(listOf(parameters.required)[0])]: text });
  if (spellings?.bareText && /^\s*[^\s{"]/.test(raw)) return sole(raw);
  let value: unknown;
  try {
    value = JSON.parse(raw.trim() || "{}") ?? {};
  } catch (error) {
    throw new Error(`Not run: the arguments are cut off or are not valid JSON (${messageOf(error)}). Send them again.`);
  }
  // Some servers encode the arguments twice.
  if (typeof value === "string") value = parseJson(value) ?? (spellings?.bareText && sole(value));
  if (!isObject(value)) throw new Error("Not run: the arguments must be a JSON object.");
  // Some models send the call's envelope too. None of our own tools has an argument of that name.
  return spellings && isObject(value.arguments) && Object.keys(value).every((key) => /^(name|arguments)$/.test(key))
    ? value.arguments
    : value;
}

/** Each value under the one of `names` that its key spells. What is left over goes to `strays`. */
function renamed(
  given: JsonObject,
  names: readonly string[],
  spellings: Spellings,
  strays: Map<string, Json | undefined>,
): JsonObject {
  const isIn = (list: string, key: string): boolean => list.split(" ").some((name) => folded(name) === folded(key));
  const result: Record<string, Json | undefined> = {};
  const entries = Object.entries(given).filter(([, value]) => value !== null && value !== undefined);
  // Our own name goes first, so that it wins over another for the same thing.
  for (const [key, value] of entries.sort(([a], [b]) => Number(names.includes(b)) - Number(names.includes(a)))) {
    const name = names.find((ours) => isIn(`${ours} ${spellings.names[ours] ?? ours}`, key));
    if (name && (result[name] === undefined || result[name] === value)) result[name] = value;
    else if (value !== "" && !isIn(`${REMARKS} ${spellings.harmless ?? ""}`, key)) strays.set(key, value);
  }
  return result;
}

function numbersSurvive(raw: string): boolean {
  const outsideStrings = raw.replace(/\\./g, "").replace(/"[^"]*"/g, "");
  return (outsideStrings.match(/-?\d[\d.eE+-]*/g) ?? []).every((number) => String(Number(number)) === number);
}

/** False for arguments that were cut off, which some servers do while they report a clean finish. */
export function isWhole(raw: string): boolean {
  return !raw.trim() || parseJson(raw) !== undefined || raw.trimEnd().endsWith("*** End Patch");
}

/** The validator marks up the schema that it is given, and cannot hold `undefined`. */
const plainCopy = (value: object): Schema => JSON.parse(JSON.stringify(value));

const validatorOf = remembered(async (schema: JsonObject) => {
  const { Validator } = await import("@cfworker/json-schema");
  return new Validator(plainCopy(schema), "2020-12", false);
});

/** Undefined when the input fits the tool's schema. */
export async function schemaProblems(tool: ToolSpec, input: JsonObject): Promise<string | undefined> {
  const { errors } = (await validatorOf(tool.parameters)).validate(plainCopy(input));
  if (errors.length === 0) return undefined;
  const causes = errors.filter(({ keyword }) => keyword !== "properties" && keyword !== "items");
  const lines = causes.slice(0, PROBLEMS_SHOWN).map(({ instanceLocation, error }) => {
    const where = instanceLocation.slice(2).replaceAll("/", ".");
    return `- ${where ? `${where}: ` : ""}${error.replace(/^Instance /, "")}`;
  });
  return badArguments(tool, lines);
}

function badArguments({ name, parameters }: ToolSpec, lines: readonly string[]): string {
  return `Not run: bad arguments.\n${lines.join("\n")}\n${name} takes ${outline(parameters)}.`;
}
