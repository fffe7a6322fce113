import { readFileSync, statSync } from "node:fs";
import { MASK, unmaskAll } from "../../host/mask.ts";
import { realPath, withHome } from "../../host/paths.ts";
import { parseArguments } from "../../kernel/arguments.ts";
import { type Feature, type FeatureHost, type FeatureLoop, perLoop } from "../../kernel/feature.ts";
import type { Call, JsonObject } from "../../kernel/message.ts";
import type { Action, Tool } from "../../kernel/tool.ts";
import type { EditInput } from "./edit.ts";
import type { ListInput } from "./list.ts";
import type { ReadInput } from "./read.ts";
import type { SearchInput } from "./search.ts";
import { repairEdit, repairList, repairRead, repairSearch, repairWrite } from "./spellings.ts";
import type { FileContext, FileNeeds } from "./target.ts";
import type { WriteInput } from "./write.ts";

const REWRITERS = ["write_file", "edit_file"];
const MAX_FILE_BYTES = 32 * 1024 * 1024;

const STRING = { type: "string" };
const FOLDER = { type: "string", description: "Default: the workspace" };
const GLOB = { type: "string", description: "Such as *.py or src/**/*.{ts,tsx}" };

export default {
  open: (host) => ({
    tools: perLoop(({ session, model }) => fileTools({ paths: host.paths, policy: host.policy, session, model })),
    call: (loop) => (next) => (call, signal) => next(withKeysBack(host, loop, call), signal),
  }),
} satisfies Feature;

export function fileTools(needs: FileNeeds): Tool[] {
  const context: FileContext = { needs, seen: new Map() };

  /** A tool's code is loaded by its first call. */
  function lazily<Input>(
    load: () => Promise<{ plan(context: FileContext, input: Input): Action | Promise<Action> }>,
  ): Tool<Input>["plan"] {
    let loading: ReturnType<typeof load> | undefined;
    return async (input) => {
      loading ??= load();
      return (await loading).plan(context, input);
    };
  }

  return [
    {
      name: "read_file",
      description: "Read a text file or an image. A long file comes in pages.",
      parameters: object(["path"], {
        path: STRING,
        offset: { type: "integer", description: "First line, from 1" },
        limit: { type: "integer", description: "Number of lines" },
      }),
      readOnly: true,
      essential: true,
      repair: repairRead,
      plan: lazily<ReadInput>(() => import("./read.ts")),
    },
    {
      name: "list_files",
      description: "List the files under a folder, or find files by name with glob. Skips ignored files.",
      parameters: object([], { path: FOLDER, glob: GLOB }),
      readOnly: true,
      essential: true,
      repair: repairList,
      plan: lazily<ListInput>(() => import("./list.ts")),
    },
    {
      name: "search",
      description: "Search file contents with ripgrep. Gives path:line:text. Skips ignored files.",
      parameters: object(["pattern"], {
        pattern: { type: "string", description: "Regex; start with (?i) to ignore case" },
        path: FOLDER,
        glob: GLOB,
      }),
      readOnly: true,
      essential: true,
      repair: repairSearch,
      plan: lazily<SearchInput>(() => import("./search.ts")),
    },
    {
      name: "write_file",
      description:
        "Create a file, with its folders, or replace all of one that you have read. To change part, use edit_file.",
      parameters: object(["path", "content"], { path: STRING, content: STRING }),
      essential: true,
      repair: repairWrite,
      plan: lazily<WriteInput>(() => import("./write.ts")),
    },
    {
      name: "edit_file",
      description: "Replace text in a file. Edits apply in order, all or none.",
      parameters: object(["path", "edits"], {
        path: STRING,
        edits: {
          type: "array",
          items: object(["old_text", "new_text"], {
            old_text: { type: "string", description: "Copied exactly from the file, with enough lines to be unique" },
            new_text: STRING,
            replace_all: { type: "boolean" },
          }),
        },
      }),
      essential: true,
      repair: repairEdit,
      plan: lazily<EditInput>(() => import("./edit.ts")),
    },
  ];
}

function object(required: readonly string[], properties: JsonObject): JsonObject {
  return { type: "object", properties, ...(required.length > 0 && { required }) };
}

/** The model read the mask, so that is what it writes back. A key only ever returns to a file that holds it. */
function withKeysBack({ paths, keys }: FeatureHost, { tools }: FeatureLoop, call: Call): Call {
  if (!REWRITERS.includes(call.name) || !call.input.includes(MASK)) return call;
  const tool = tools().find(({ name }) => name === call.name);
  let input: JsonObject;
  let file: string;
  try {
    const given = parseArguments(call.input, tool?.parameters ?? {});
    input = tool?.repair?.(given) ?? given;
    const path = realPath(paths.workspace, withHome(paths.home, String(input.path)));
    const stats = statSync(path);
    file = stats.isFile() && stats.size <= MAX_FILE_BYTES ? readFileSync(path, "utf8") : "";
  } catch {
    return call; // planning says what is wrong with the call, and a new file has no key to lose
  }
  // Read as UTF-8, a UTF-16 file has a NUL beside each letter.
  const restored = unmaskAll({ ...input, path: undefined }, keys.values(), file.replaceAll("\0", ""));
  return { ...call, input: JSON.stringify({ ...restored, path: input.path }) };
}
