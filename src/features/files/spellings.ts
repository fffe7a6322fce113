import type { Json, JsonObject } from "../../kernel/message.ts";
import { isObject } from "../../util/json.ts";

// Models bring the argument names of the agents that they were trained with.
// Each pattern is tried on a name in lower case, without `_` and `-`.

const PATH = /^(path|(target|absolute|relative)?file(path|name)?|(absolute|relative)path)$/;
const FOLDER = /^(path|(target)?(dir|directory|folder|file)(path)?|root)$/;
const EDIT = {
  old_text: /^(old(text|string|str|content)?|search|find)$/,
  new_text: /^(new(text|string|str|content)?|replace|replacement)$/,
  replace_all: /^(replaceall|all)$/,
};

export function repairRead(input: JsonObject): JsonObject {
  const { path, offset, limit, end, range } = pick(input, {
    path: PATH,
    offset: /^(offset|start|startline|linestart|lineoffset|line|from)$/,
    limit: /^(limit|(n|num|max)?lines|count)$/,
    end: /^(end|endline|lineend|to)$/,
    range: /^(view|line)?range$/,
  });
  const [first, last] = (Array.isArray(range) ? range : [offset, end]).map(numeric);
  const span = typeof last === "number" && last > 0 ? last - (Number(first) || 1) + 1 : undefined;
  return { path, offset: first, limit: numeric(limit) ?? span };
}

export function repairList(input: JsonObject): JsonObject {
  return pick(input, { path: FOLDER, glob: /^(glob|(glob|file)?pattern|include|filter)$/ });
}

export function repairSearch(input: JsonObject): JsonObject {
  const { pattern, path, glob, anyCase } = pick(input, {
    pattern: /^(pattern|query|regexp?|text|keyword|search(term|text|string)?)$/,
    path: FOLDER,
    glob: /^(glob|(glob|file|include)pattern|include)$/,
    anyCase: /^(i|ignorecase|caseinsensitive)$/,
  });
  return { pattern: anyCase === true && typeof pattern === "string" ? `(?i)${pattern}` : pattern, path, glob };
}

export function repairWrite(input: JsonObject): JsonObject {
  const { path, content, append, mode } = pick(input, {
    path: PATH,
    content: /^((file)?(contents?|text)|data|code|body)$/,
    append: /^append$/,
    mode: /^mode$/,
  });
  // Passing over this one would replace the file with what was meant for its end.
  if (append === true || mode === "a" || mode === "append") {
    throw new Error("Not run: write_file cannot append. Use edit_file, or send the whole content.");
  }
  return { path, content };
}

export function repairEdit(input: JsonObject): JsonObject {
  const { path, edits, ...single } = pick(input, { path: PATH, edits: /^(edits?|changes|replacements)$/, ...EDIT });
  const given = edits ?? (single.old_text === undefined ? undefined : single);
  const list = isObject(given) ? [given] : given;
  if (!Array.isArray(list)) return { path, edits: list };
  const repaired = list.map((edit: Json) => {
    if (!isObject(edit)) return edit;
    const { old_text, new_text, replace_all = single.replace_all } = pick(edit, EDIT);
    const flag = replace_all === "true" || replace_all === "false" ? replace_all === "true" : replace_all;
    return { old_text, new_text, replace_all: flag };
  });
  return { path, edits: repaired };
}

/** The value for each name, under that name if it is there, or else under another spelling. */
function pick(input: JsonObject, spellings: Record<string, RegExp>): JsonObject {
  const given = Object.entries(input).map(([key, value]) => ({ key: key.replace(/[_-]/g, "").toLowerCase(), value }));
  return Object.fromEntries(
    Object.entries(spellings).map(([name, spelling]) => [
      name,
      input[name] ?? given.find(({ key, value }) => value !== null && spelling.test(key))?.value,
    ]),
  );
}

function numeric(value: Json | undefined): Json | undefined {
  return typeof value === "string" && /^-?\d+$/.test(value) ? Number(value) : value;
}
