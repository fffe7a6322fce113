import { ConfigError } from "../core/errors.ts";
import type { Model, Thinking } from "../core/model.ts";
import { loadAdapter } from "./adapters.ts";

export interface ModelChoice {
  model?: string;
  baseUrl?: string;
  contextWindow?: number;
  thinking?: Thinking;
}

export async function resolveModel({ model: id, baseUrl, contextWindow, thinking }: ModelChoice): Promise<Model> {
  if (!id || !baseUrl) throw new ConfigError("No model to use. Give --model and --base-url.");
  const [provider = "", ...rest] = id.split("/");
  return {
    id,
    contextWindow: contextWindow ?? 128_000,
    hasPrice: false,
    seesImages: true,
    async reply(request, stream) {
      const adapter = await loadAdapter({
        ...{ protocol: "chat", provider, model: rest.join("/"), baseUrl, apiKey: undefined, headers: {}, thinking },
        ...{ maxOutput: undefined, reasons: undefined, seesImages: true, fetch },
      });
      return adapter(request, { ...stream, alive() {} });
    },
  };
}
