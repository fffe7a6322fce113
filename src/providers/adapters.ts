import type { Adapter, Endpoint } from "./wire.ts";

/** A vendor's SDK is loaded only when its protocol is first used. */
export async function loadAdapter(endpoint: Endpoint): Promise<Adapter> {
  return (await import("./chat/adapter.ts")).chatAdapter(endpoint);
}
