import type { JsonObject } from "../../kernel/message.ts";
import type { Tool } from "../../kernel/tool.ts";
import { regExpFor } from "../../util/escape.ts";
import { isObject, parseJson } from "../../util/json.ts";
import { inFolder } from "./patch-command.ts";

// Models bring the arguments of the agents that they were trained with.

type Spelling = Pick<Tool, "spellings" | "repair">;

const MAX_EDITS = 1000;
const FILE = "file file_path file_name target_file absolute_path relative_path";
const FOLDER = `${FILE} dir dir_path directory directory_path folder target_directory root`;
const GLOB = "glob_pattern file_pattern include include_pattern filter";

export const READ: Spelling = {
  spellings: {
    names: {
      path: FILE,
      offset: "start start_line line_start line_offset line from",
      limit: "lines n_lines num_lines max_lines count",
      end: "end_line line_end to",
      range: "view_range line_range",
    },
  },
  repair({ path, offset, limit, end, range }) {
    const list = typeof range === "string" ? range.match(/(?<!\d)-?\d+/g) : range;
    const [first, last] = Array.isArray(list) ? list : [offset, end];
    const span = Number(last) > 0 ? Number(last) - (Number(first) || 1) + 1 : undefined;
    return { path, offset: first, limit: limit ?? span };
  },
};

export const LIST: Spelling = { spellings: { names: { path: FOLDER, glob: `${GLOB} pattern query` } } };

export const SEARCH: Spelling = {
  spellings: {
    names: {
      pattern: "query regex regexp text keyword search search_term search_text search_string",
      path: FOLDER,
      glob: GLOB,
      context: "-C context_lines",
      after: "-A",
      before: "-B",
      files_only: "-l files_with_matches names_only",
      count: "",
      output_mode: "",
      ignore_case: "-i case_insensitive",
      case_sensitive: "",
      literal: "-F fixed_strings",
    },
    harmless: "-n line_numbers",
  },
  repair({ pattern, after, before, output_mode, ignore_case, case_sensitive, literal, ...input }) {
    const prefix = isTrue(ignore_case) || /^false$/i.test(String(case_sensitive)) ? "(?i)" : "";
    const around = [input.context, after, before].filter((lines) => lines !== undefined);
    return {
      ...input,
      pattern:
        typeof pattern === "string" && pattern ? prefix + (isTrue(literal) ? regExpFor(pattern) : pattern) : pattern,
      context: around.length > 1 ? Math.max(...around.map(Number)) : around[0],
      ...(/^files/.test(String(output_mode)) && { files_only: true }),
      count: output_mode === "count" || isTrue(input.count) || undefined,
    };
  },
};

export const WRITE: Spelling = {
  spellings: {
    names: { path: FILE, content: "contents text file_content file_text data code body", mode: "append" },
    harmless: "overwrite create_dirs line_count language",
  },
  repair({ path, content, mode = "w" }) {
    if (!/^(w|write|overwrite|create|false)$/i.test(String(mode))) {
      throw new Error("Not run: write_file cannot append or set a mode. Use edit_file, or send the whole content.");
    }
    if (!Array.isArray(content) || content.some((item) => typeof item !== "string")) return { path, content };
    // Only the file's name tells whether a list of strings is JSON or lines.
    const lines = content.map((line) => line.replace(/\n$/, "")).join("\n");
    const isJson = /\.json$/i.test(String(path)) && !(/^\s*[[{]/.test(lines) && parseJson(lines));
    if (isJson) return { path, content: `${JSON.stringify(content, null, 2)}\n` };
    return { path, content: content.length > 0 ? `${lines}\n` : content };
  },
};

export const EDIT: Spelling = {
  spellings: {
    names: {
      path: FILE,
      edits: "edit changes replacements",
      old_text: "old old_string old_str old_content search find",
      new_text: "new new_string new_str new_content replace replacement",
      replace_all: "all allow_multiple",
      expected_replacements: "",
    },
  },
  repair({ path, edits, expected_replacements, ...single }): JsonObject {
    const shared = { replace_all: single.replace_all ?? (Number(expected_replacements) > 1 || undefined) };
    const listed = [typeof edits === "string" ? (parseJson(edits) ?? edits) : (edits ?? [])].flat();
    const all = [...listed, ...(single.old_text || single.new_text ? [single] : [])];
    // Here, before each edit's types are checked, so that the refusal is quick.
    if (all.length > MAX_EDITS) throw new Error(`Not run: a call takes at most ${MAX_EDITS} edits.`);
    return { path, edits: all.map((edit) => (isObject(edit) ? { ...shared, ...edit } : edit)) };
  },
};

export const PATCH: Spelling = {
  spellings: { names: { input: "patch patch_text diff content command", workdir: "cwd" }, bareText: true },
  repair({ input, workdir }) {
    const patch = Array.isArray(input) ? input.at(-1) : input;
    return { input: typeof patch === "string" && typeof workdir === "string" ? inFolder(workdir, patch) : patch };
  },
};

function isTrue(value: unknown): boolean {
  return /^true$/i.test(String(value));
}
