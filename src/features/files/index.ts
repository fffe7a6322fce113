import { type Feature, perLoop } from "../../kernel/feature.ts";
import type { JsonObject } from "../../kernel/message.ts";
import type { Tool } from "../../kernel/tool.ts";
import { patchInCommand } from "./patch-command.ts";
import { EDIT, LIST, PATCH, READ, SEARCH, WRITE } from "./spellings.ts";
import type { FileContext } from "./target.ts";

const STRING = { type: "string" };
const FOLDER = { type: "string", description: "Default: the workspace" };
const GLOB = { type: "string", description: "Such as *.py or src/**/*.{ts,tsx}" };
const TRAINED_ON_PATCHES = /(^|[/.])(gpt-(4\.1|[5-9]|oss)|o[34]\b|codex)/i;

export default {
  open: ({ paths, policy, keys }) => {
    const toolsOf = perLoop(({ session, model }) => {
      const context = { paths, policy, keys, session, model, seen: new Map() };
      const [tools, patch] = [fileTools(context), patchTool(context)];
      // A model is offered one way to edit, and understood in both.
      return {
        usual: [...tools, { ...patch, foundBy: "edit_file" }],
        patching: [
          ...tools.map((tool) => (tool.name === "edit_file" ? { ...tool, foundBy: patch.name } : tool)),
          patch,
        ],
      };
    });
    return { tools: (loop) => toolsOf(loop)[TRAINED_ON_PATCHES.test(loop.model().id) ? "patching" : "usual"] };
  },
} satisfies Feature;

/** A tool's code is loaded by its first call. */
export function fileTools(context: FileContext): Tool[] {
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
      ...READ,
      plan: async (input) => (await import("./read.ts")).planRead(context, input),
    },
    {
      name: "list_files",
      description: "List the files under a folder, or find files by name with glob. Skips ignored files.",
      parameters: object([], { path: FOLDER, glob: GLOB }),
      readOnly: true,
      essential: true,
      ...LIST,
      plan: async (input) => (await import("./search.ts")).planList(context, input),
    },
    {
      name: "search",
      description: "Search file contents with ripgrep. Gives path:line:text. Skips ignored files.",
      parameters: object(["pattern"], {
        pattern: { type: "string", description: "Regex; start with (?i) to ignore case" },
        path: FOLDER,
        glob: GLOB,
        context: { type: "integer", description: "Lines around each match" },
        files_only: { type: "boolean" },
      }),
      readOnly: true,
      essential: true,
      ...SEARCH,
      plan: async (input) => (await import("./search.ts")).planSearch(context, input),
    },
    {
      name: "write_file",
      description:
        "Create a file, with its folders, or replace all of one that you have read. To change part, edit it.",
      parameters: object(["path", "content"], { path: STRING, content: STRING }),
      essential: true,
      ...WRITE,
      plan: async (input) => (await import("./edit.ts")).planWrite(context, input),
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
      ...EDIT,
      plan: async (input) => (await import("./edit.ts")).planEdit(context, input),
    },
  ];
}

function patchTool(context: FileContext): Tool<{ input: string }> {
  return {
    name: "apply_patch",
    description:
      "Add, update, move and delete files, all or none. Format:\n*** Begin Patch\n*** Add File: PATH\n+line\n" +
      "*** Update File: PATH\n*** Move to: PATH (optional)\n@@ an earlier line, such as the function's (optional)\n" +
      " context\n-old\n+new\n*** Delete File: PATH\n*** End Patch",
    parameters: object(["input"], { input: STRING }),
    essential: true,
    ...PATCH,
    madeOf: {
      tools: ["write_file", "edit_file"],
      steps: async ({ input }) => (await import("./patch-format.ts")).stepsOf(input),
    },
    takesOver({ name, input: { command } }) {
      const patch = name === "bash" && typeof command === "string" && patchInCommand(command);
      return patch ? { input: patch } : undefined;
    },
    plan: async (input) => (await import("./apply-patch.ts")).planPatch(context, input),
  };
}

function object(required: readonly string[], properties: JsonObject): JsonObject {
  return { type: "object", properties, ...(required.length > 0 && { required }) };
}
