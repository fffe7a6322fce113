import type { Adapter, Endpoint } from "./wire.ts";

/** A vendor's SDK is loaded only when its protocol is first used. Keep the adapter: it caches converted history. */
export async function loadAdapter(endpoint: Endpoint): Promise<Adapter> {
  switch (endpoint.protocol) {
    case "chat":
      return (await import("./chat/adapter.ts")).chatAdapter(endpoint);
    case "gemini":
      return (await import("./gemini/adapter.ts")).geminiAdapter(endpoint);
    case "anthropic":
      return (await import("./anthropic/adapter.ts")).anthropicAdapter(endpoint);
    case "responses":
      return (await import("./responses/adapter.ts")).responsesAdapter(endpoint);
  }
}
