import type { Json, JsonObject } from "../kernel/message.ts";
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
  /** The chat template cannot carry calls. */
  callsInText?: boolean;
}

/** Undefined for any failure: most servers have only one of the pages that are asked for. */
async function getJson(
  { fetch, headers }: Connection,
  url: string,
  ms = PROBE_MS,
  post?: Json,
): Promise<Json | undefined> {
  try {
    const response = await fetch(url, {
      headers,
      signal: AbortSignal.timeout(ms),
      ...(post && { method: "POST", body: JSON.stringify(post) }),
    });
    const text = await response.text();
    return response.ok ? JSON.parse(text) : undefined;
  } catch {
    return undefined;
  }
}

function at(value: Json | undefined, ...path: string[]): Json | undefined {
  return path.reduce((inner, name) => (inner as JsonObject | null | undefined)?.[name], value);
}

function listAt(value: Json | undefined, name: string): readonly Json[] | undefined {
  const list = at(value, name);
  return Array.isArray(list) ? list : undefined;
}

function windowAt(value: Json | undefined, ...path: string[]): number | undefined {
  const size = at(value, ...path);
  return typeof size === "number" && Number.isInteger(size) && size > 0 ? size : undefined;
}

export interface Served {
  runner: Runner | undefined;
  models: string[];
}

/** The chat models that a Chat Completions server lists. Undefined if it gives no list. */
export async function servedModels(connection: Connection, ms?: number): Promise<Served | undefined> {
  const list = await getJson(connection, `${connection.baseUrl}/models`, ms);
  // An Ollama with no models answers with null in place of the list.
  const entries = at(list, "data") === null ? [] : listAt(list, "data");
  if (!entries) return undefined;
  const ids = entries.map((entry) => at(entry, "id")).filter((id) => typeof id === "string");
  const runner = entries.map((entry) => RUNNERS.get(at(entry, "owned_by"))).find(Boolean);
  return { runner, models: ids.filter((id) => !/embed/i.test(id)) };
}

/** Asks in each runner's own way at once. Ollama and LM Studio know the window only once the model is loaded. */
export async function probeServer(connection: Connection, model: string): Promise<ServerFacts> {
  const { baseUrl, provider } = connection;
  const root = baseUrl.replace(/\/v1$/, "");
  const pages = [`${root}/api/ps`, `${root}/props`, `${root}/api/v1/models`, `${baseUrl}/models`];
  const wanted = provider.name === "ollama" ? pages.slice(0, 1) : pages;
  const [ollama, llama, studio, list] = await Promise.all(wanted.map((url) => getJson(connection, url)));

  const llamaWindow = windowAt(llama, "default_generation_settings", "n_ctx");
  if (llamaWindow) {
    const images = at(llama, "modalities", "vision") === true;
    const callsInText = ["supports_tools", "supports_tool_calls"].some(
      (ability) => at(llama, "chat_template_caps", ability) === false,
    );
    return { runner: "llama.cpp", contextWindow: llamaWindow, images, callsInText };
  }
  const running = listAt(ollama, "models");
  if (running) {
    const names = [model, `${model}:latest`].map((name) => name.toLowerCase());
    const loaded = running.find((entry) =>
      names.includes(String(at(entry, "name") ?? at(entry, "model")).toLowerCase()),
    );
    const abilities = listAt(await getJson(connection, `${root}/api/show`, PROBE_MS, { model }), "capabilities");
    const callsInText = abilities?.includes("tools") === false;
    return { runner: "Ollama", contextWindow: windowAt(loaded, "context_length"), callsInText };
  }
  const downloaded = listAt(studio, "models");
  if (downloaded) {
    const instances = downloaded.flatMap((entry) =>
      (listAt(entry, "loaded_instances") ?? []).filter((one) => [at(entry, "key"), at(one, "id")].includes(model)),
    );
    return { runner: "LM Studio", contextWindow: windowAt(instances[0], "config", "context_length") };
  }
  const entry = listAt(list, "data")?.find((candidate) => at(candidate, "id") === model);
  const contextWindow = windowAt(entry, "max_model_len") ?? windowAt(entry, "context_length");
  return { runner: RUNNERS.get(at(entry, "owned_by")), contextWindow };
}
