import type { Paths } from "../../host/paths.ts";
import type { JsonObject } from "../../kernel/message.ts";
import type { Action, Tool } from "../../kernel/tool.ts";
import type { EditInput } from "./edit.ts";
import type { ListInput } from "./list.ts";
import type { ReadInput } from "./read.ts";
import type { SearchInput } from "./search.ts";
import { repairEdit, repairList, repairRead, repairSearch, repairWrite } from "./spellings.ts";
import type { FileContext, FileNeeds } from "./target.ts";
import type { WriteInput } from "./write.ts";

const STRING = { type: "string" };
const FOLDER = { type: "string", description: "Default: the workspace" };
const GLOB = { type: "string", description: "Such as *.py or src/**/*.{ts,tsx}" };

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
      repair: repairRead,
      plan: lazily<ReadInput>(() => import("./read.ts")),
    },
    {
      name: "list_files",
      description: "List the files under a folder, or find files by name with glob. Skips ignored files.",
      parameters: object([], { path: FOLDER, glob: GLOB }),
      readOnly: true,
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
      repair: repairSearch,
      plan: lazily<SearchInput>(() => import("./search.ts")),
    },
    {
      name: "write_file",
      description:
        "Create a file, with its folders, or replace all of one that you have read. To change part, use edit_file.",
      parameters: object(["path", "content"], { path: STRING, content: STRING }),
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
      repair: repairEdit,
      plan: lazily<EditInput>(() => import("./edit.ts")),
    },
  ];
}

function object(required: readonly string[], properties: JsonObject): JsonObject {
  return { type: "object", properties, ...(required.length > 0 && { required }) };
}

/** Workspace files that ignore files let through, relative to it and sorted. */
export async function workspaceFiles({ paths }: { paths: Paths }, signal: AbortSignal): Promise<string[]> {
  const { filesUnder } = await import("../../host/walk.ts");
  return (await filesUnder(paths, paths.workspace, signal)).files;
}
