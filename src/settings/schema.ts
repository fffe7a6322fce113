import * as z from "zod/mini";
import { MODES } from "../kernel/approval.ts";
import { THINKING_LEVELS } from "../kernel/model.ts";

/** An optional key, with the description that editors show from the JSON Schema. */
function key<T extends z.ZodMiniType>(description: string, type: T): z.ZodMiniOptional<T> {
  const optional = z.optional(type);
  z.globalRegistry.add(optional, { description });
  return optional;
}

const text = z.string().check(z.trim(), z.minLength(1));
const list = z.readonly(z.array(z.string()));
const table = z.record(z.string(), z.string());
const count = z.int().check(z.positive());
const amount = z.number().check(z.positive());
const seconds = amount.check(z.maximum(86_400));
const rate = z.number().check(z.nonnegative());

const model = z.strictObject({
  contextWindow: key("Its window, in tokens.", count),
  maxOutput: key("The most tokens that it writes in one reply.", count),
  images: key("Whether it can see images.", z.boolean()),
  price: key(
    "US dollars per million tokens.",
    z.strictObject({ input: rate, cached: z.optional(rate), cacheWrite: z.optional(rate), output: rate }),
  ),
});

const provider = z.strictObject({
  protocol: key("The API that it speaks. By default chat.", z.enum(["chat", "gemini", "anthropic", "responses"])),
  baseUrl: key("Its address.", text),
  apiKeyEnv: key("The environment variable that holds its key.", text),
  headers: key("Sent with every request.", table),
  models: key("Facts about its models, by id.", z.record(z.string(), model)),
});

// These two are loose because people paste them from other agents, whose own extra keys do no harm.
const mcpServer = z.looseObject({
  type: key("stdio, http or sse. By default it follows from command or url.", z.string()),
  command: key("The program to start.", z.string()),
  args: key("Its arguments.", list),
  env: key("Its extra environment.", table),
  cwd: key("Where it starts. By default the workspace.", z.string()),
  url: key("The address of a Streamable HTTP server.", z.string()),
  headers: key("Sent with every request.", table),
  oauth: key(
    "For a server that does not register clients by itself.",
    z.partial(z.looseObject({ clientId: text, clientSecret: text, scope: text, callbackPort: count })),
  ),
  timeout: key("How long a call may stay silent, in milliseconds. By default 600000.", amount),
  disabled: key("Leaves this server out.", z.boolean()),
});
// The shape is for editors. Each entry is checked when it is started, so that a bad one disables only itself.
const mcpServers = z.record(z.string(), z.union([mcpServer, z.unknown()]));

const hookGroup = z.looseObject({
  matcher: key("The tools that it applies to, as a regular expression. By default all.", z.string()),
  hooks: z.array(
    z.looseObject({
      type: z.string(),
      command: key("A shell command.", z.string()),
      timeout: key("In seconds.", seconds),
    }),
  ),
});

const hooks = z.record(z.string(), z.array(hookGroup));

const languageServer = z.strictObject({
  command: z.array(text).check(z.minLength(1)),
  extensions: key("The files that it checks, such as .rb.", list),
  languageId: key("What the server calls the language. By default this entry's name.", text),
});

const verify = z.strictObject({
  command: key("The project's check.", text),
  rounds: key("How many times the check may run in one turn. By default 3.", count),
  timeoutSeconds: key("How long it may take. By default 600.", seconds),
});

export const mcpFileSchema = z.looseObject({ mcpServers: z.optional(mcpServers) });
export const claudeFileSchema = z.looseObject({ hooks: z.optional(hooks), disableAllHooks: z.optional(z.boolean()) });

export const settingsSchema = z.strictObject({
  $schema: z.optional(z.string()),
  model: key("PROVIDER/ID", text),
  baseUrl: key("The address of the model's provider.", text),
  contextWindow: key("The model's window, in tokens.", count),
  thinking: key("How hard the model thinks.", z.enum(THINKING_LEVELS)),
  providers: key("Further providers, and changes to the built-in ones, by name.", z.record(z.string(), provider)),
  stallSeconds: key("How long a reply may stay silent before it is tried again.", seconds),
  mode: key("What runs without a question. By default auto.", z.enum(MODES)),
  permissions: key(
    "Rules such as bash(git commit *). Deny beats ask, and ask beats allow.",
    z.strictObject({ allow: z.optional(list), ask: z.optional(list), deny: z.optional(list) }),
  ),
  sandbox: key(
    "What sandboxed commands may do.",
    z.strictObject({ writable: key("Paths beside the workspace that they may write.", list) }),
  ),
  undo: key(
    "The size of the undo store.",
    z.strictObject({
      maxFileMb: key("The largest file that it covers.", amount),
      maxStoreMb: key("Past this, the oldest data is pruned.", amount),
    }),
  ),
  maxSteps: key("Model replies allowed in one turn.", count),
  maxCost: key("US dollars allowed in one run.", amount),
  verify: key(
    "The check to run after a turn that changed files, or false for none.",
    z.union([text, z.literal(false), verify]),
  ),
  languageServers: key(
    "By language. False turns a built-in one off.",
    z.record(z.string(), z.union([z.literal(false), languageServer])),
  ),
  mcpServers: key("MCP servers, by name.", mcpServers),
  hooks: key("Commands to run at events, by event.", hooks),
});

/** One file, as it is written. */
export type SettingsFile = z.infer<typeof settingsSchema>;

export type Rules = NonNullable<SettingsFile["permissions"]>;

/** `always` is set by `--verify`, which runs the check even when no file changed. `off` is `"verify": false`. */
export type VerifySettings = z.infer<typeof verify> & { always?: boolean; off?: boolean };

/** All the files and flags, merged. */
export type Settings = Omit<SettingsFile, "$schema" | "verify"> & { verify?: VerifySettings };
