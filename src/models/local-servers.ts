// Finds the programs on this machine that serve models, for a front end to offer.
import { isLoopback } from "../host/http.ts";
import type { Env } from "../host/paths.ts";
import { baseUrlOf, connectionTo } from "./connection.ts";
import { servedModels } from "./probe.ts";
import { type Provider, providerNamed } from "./providers.ts";

/** Of llama.cpp, vLLM and LM Studio. Ollama's is in its preset. */
const USUAL_PORTS = [8080, 8000, 1234];

export interface LocalServer {
  /** The program's name if it can be told, and otherwise the host and port. */
  label: string;
  baseUrl: string;
  /** Each is `PROVIDER/ID`, to be used together with `baseUrl`. */
  models: readonly string[];
}

/** Ollama's address, the one that settings give `openai-compatible`, and the usual ports. */
export function usualAddresses(providers: readonly Provider[], env: Env): string[] {
  const configured = ["ollama", "openai-compatible"].flatMap((name) => {
    try {
      return baseUrlOf(providerNamed(name, providers), env) ?? [];
    } catch {
      return []; // a wrong address is reported when it is used, and must not hide the other servers
    }
  });
  return [...new Set([...configured, ...USUAL_PORTS.map((port) => `http://127.0.0.1:${port}/v1`)])];
}

/** Those that answer with a list of models. Anything may be listening on these ports, so no key is sent. */
export async function findServers(
  addresses: readonly string[],
  providers: readonly Provider[],
  env: Env,
): Promise<LocalServer[]> {
  const anonymous = { ...providerNamed("openai-compatible", providers), headers: undefined };
  const found = addresses.map(async (address) => {
    const options = { env: isLoopback(address) ? {} : env, key: undefined, baseUrl: address };
    const connection = connectionTo(anonymous, options);
    const served = await servedModels(connection);
    if (!served) return [];
    const { baseUrl } = connection;
    const provider = served.runner === "Ollama" ? "ollama" : anonymous.name;
    const models = served.models.map((id) => `${provider}/${id}`);
    return [{ label: served.runner ?? new URL(baseUrl).host, baseUrl, models }];
  });
  return (await Promise.all(found)).flat();
}
