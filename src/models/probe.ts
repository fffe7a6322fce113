import type { Json, JsonObject } from "../kernel/message.ts";
import { listOf, objectOf } from "../util/json.ts";
import type { Reasoning } from "./catalogue.ts";
import type { Connection } from "./connection.ts";

const PROBE_MS = 1500;

export type Runner = "Ollama" | "llama.cpp" | "vLLM" | "LM Studio";

/** By the `owned_by` that each gives its models. */
const RUNNERS = new Map<unknown, Runner>([
  ["library", "Ollama"],
  ["llamacpp", "llama.cpp"],
  ["vllm", "vLLM"],
  ["organization_owner", "LM Studio"],
]);

export interface ServerFacts {
  runner?: Runner;
  /** The window in force, which is often far below what the model was trained for. */
  contextWindow?: number;
  images?: boolean;
  reasoning?: Reasoning;
  /** The chat template cannot carry calls. */
  callsInText?: boolean;
}

/** Empty for any failure: most servers have only one of the pages that are asked for. */
async function getJson({ fetch, headers }: Connection, url: string, ms = PROBE_MS, post?: Json): Promise<JsonObject> {
  const sent = post ? { method: "POST", body: JSON.stringify(post) } : {};
  try {
    const response = await fetch(url, { headers, signal: AbortSignal.timeout(ms), ...sent });
    const page = await response.json();
    return response.ok ? objectOf(page) : {};
  } catch {
    return {};
  }
}

function entriesIn(list: Json | undefined): JsonObject[] {
  return listOf(list).map(objectOf);
}

function windowOf(size: Json | undefined): number | undefined {
  return typeof size === "number" && Number.isInteger(size) && size > 0 ? size : undefined;
}

type Served = { runner: Runner | undefined; models: string[] };

/** The chat models that a Chat Completions server lists. Undefined if it gives no list. */
export async function servedModels(connection: Connection, ms?: number): Promise<Served | undefined> {
  const { data } = await getJson(connection, `${connection.baseUrl}/models`, ms);
  // An Ollama with no models answers with null in place of the list.
  if (data !== null && !Array.isArray(data)) return undefined;
  const entries = entriesIn(data);
  const models = entries.flatMap(({ id }) => (typeof id === "string" && !/embed/i.test(id) ? id : []));
  return { runner: entries.map(({ owned_by }) => RUNNERS.get(owned_by)).find(Boolean), models };
}

/** Asks in each runner's own way at once. Ollama and LM Studio know the window only once the model is loaded. */
export async function probeServer(connection: Connection, model: string): Promise<ServerFacts> {
  const { baseUrl, provider } = connection;
  const root = baseUrl.replace(/\/v1$/, "");
  const pages = [`${root}/api/ps`, `${root}/props`, `${root}/api/v1/models`, `${baseUrl}/models`];
  const wanted = provider.name === "ollama" ? pages.slice(0, 1) : pages;
  const [ollama, llama, studio, list] = await Promise.all(wanted.map((url) => getJson(connection, url)));

  const llamaWindow = windowOf(objectOf(llama?.default_generation_settings).n_ctx);
  if (llamaWindow) {
    const images = objectOf(llama?.modalities).vision === true;
    const { supports_tools, supports_tool_calls } = objectOf(llama?.chat_template_caps);
    const callsInText = supports_tools === false || supports_tool_calls === false;
    return { runner: "llama.cpp", contextWindow: llamaWindow, images, callsInText };
  }
  if (Array.isArray(ollama?.models)) {
    const names = [model, `${model}:latest`].map((name) => name.toLowerCase());
    const loaded = entriesIn(ollama.models).find((one) => names.includes(String(one.name ?? one.model).toLowerCase()));
    const { capabilities } = await getJson(connection, `${root}/api/show`, PROBE_MS, { model });
    const lacks = (capability: string): boolean => Array.isArray(capabilities) && !capabilities.includes(capability);
    const reasoning = lacks("thinking") ? { efforts: [] } : undefined;
    return {
      runner: "Ollama",
      contextWindow: windowOf(loaded?.context_length),
      callsInText: lacks("tools"),
      reasoning,
    };
  }
  if (Array.isArray(studio?.models)) {
    const [loaded] = entriesIn(studio.models).flatMap(({ key, loaded_instances }) =>
      entriesIn(loaded_instances).filter(({ id }) => key === model || id === model),
    );
    return { runner: "LM Studio", contextWindow: windowOf(objectOf(loaded?.config).context_length) };
  }
  const { owned_by, max_model_len, context_length } = entriesIn(list?.data).find(({ id }) => id === model) ?? {};
  return { runner: RUNNERS.get(owned_by), contextWindow: windowOf(max_model_len) ?? windowOf(context_length) };
}
