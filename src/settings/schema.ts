import * as z from "zod/mini";
import type { Paths } from "../host/paths.ts";
import { MODES } from "../kernel/approval.ts";
import { THINKING_LEVELS } from "../kernel/model.ts";
import type { Definitions } from "./prompt-files.ts";

/** An optional key, with the description that editors show from the JSON Schema. */
export function key<T extends z.ZodMiniType>(description: string, type: T): z.ZodMiniOptional<T> {
  const optional = z.optional(type);
  z.globalRegistry.add(optional, { description });
  return optional;
}

export const text = z.string().check(z.trim(), z.minLength(1));
export const list = z.readonly(z.array(z.string()));
const table = z.record(z.string(), z.string());
export const count = z.int().check(z.positive());
export const amount = z.number().check(z.positive());
export const seconds = amount.check(z.maximum(86_400));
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
  apiKeyCommand: key("A shell command that prints its key. It is run again when the key expires.", text),
  headers: key("Sent with every request.", table),
  models: key("Facts about its models, by id.", z.record(z.string(), model)),
});

const core = z.strictObject({
  model: key("PROVIDER/ID. By default that of the first provider with a key.", text),
  baseUrl: key("The address of the model's provider.", text),
  contextWindow: key("The model's window, in tokens.", count),
  thinking: key("How hard the model thinks.", z.enum(THINKING_LEVELS)),
  providers: key("Further providers, and changes to the built-in ones, by name.", z.record(z.string(), provider)),
  stallSeconds: key(
    "How long a reply may stay silent before it is tried again. By default 300, or 900 on loopback.",
    seconds,
  ),
  mode: key("What runs without a question. By default auto.", z.enum(MODES)),
  permissions: key(
    "Rules such as bash(git commit *). Deny beats ask, and ask beats allow.",
    z.strictObject({ allow: z.optional(list), ask: z.optional(list), deny: z.optional(list) }),
  ),
  sandbox: key(
    "What sandboxed commands may do.",
    z.strictObject({ writable: key("Paths beside the workspace that they may write.", list) }),
  ),
  maxSteps: key("Model replies allowed in one turn.", count),
  maxCost: key("US dollars allowed in one run.", amount),
});

export type Shape = Readonly<Record<string, z.ZodMiniType>>;

/** All the files and flags, merged. Each feature adds its own keys to this type, in its `settings.ts`. */
export interface Settings extends z.infer<typeof core> {
  features?: Readonly<Record<string, boolean | undefined>>;
  // No file of ours sets these three. They come from other agents' set-ups.
  /** Variables that count as exported. */
  env?: Readonly<Record<string, string>>;
  /** As with `--add-dir`, by path. */
  addedDirs?: Readonly<Record<string, boolean>>;
  definitions?: Definitions;
}

export type Rules = NonNullable<Settings["permissions"]>;

/** The schema of a settings file. A feature that is off keeps its keys, so that turning it off breaks no file. */
export async function settingsSchema(features: SettingsSources): Promise<z.ZodMiniObject> {
  const shapes = await Promise.all(Object.values(features).map(async (feature) => (await feature.settings?.())?.keys));
  const switches = Object.fromEntries(Object.keys(features).map((name) => [name, z.optional(z.boolean())]));
  return z.strictObject({
    $schema: z.optional(z.string()),
    ...core.shape,
    ...Object.assign({}, ...shapes),
    features: key("False turns a built-in feature off.", z.strictObject(switches)),
  });
}

/** A feature's share in reading settings. */
export interface SettingsSource {
  settings?(): Promise<{ keys: Shape }>;
  /** What it finds in other files of the workspace. Other programs own those too, so a fault in one only warns. */
  projectSettings?(paths: Paths, warn: (text: string) => void): Promise<Settings | undefined>;
  /** What it finds of other agents' set-ups. Of two, the later wins. */
  setups?(paths: Paths, warn: (text: string) => void): Promise<Setup[]>;
}

export type SettingsSources = Readonly<Record<string, SettingsSource>>;

/** One file or plugin of another agent's, as our own settings. */
export interface Setup {
  /** Its name, for the user. */
  source: string;
  /** It is for every folder, and not for this one alone. */
  isHome: boolean;
  settings: Settings;
  /** What else it holds, by name. */
  unused: readonly string[];
}
