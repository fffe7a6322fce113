import type { Place } from "../host/place.ts";
import type { Shell } from "../host/shell.ts";
import { within } from "../host/within.ts";
import { Server } from "../mcp/server.ts";
import type { KeepImage } from "../mcp/types.ts";
import { maskAll } from "../permissions/mask.ts";
import { openFetch } from "../providers/fetch.ts";
import type { Keys } from "../providers/keys.ts";
import { isPortable, whyUnusable } from "../providers/protocol/schema.ts";
import type { Session } from "../session/session.ts";
import type { Settings } from "../settings/schema.ts";
import { schemaProblems } from "../tools/arguments.ts";
import { imageType, whyUnsendable } from "../tools/files/image.ts";

// Everything that loads the MCP client is behind this file, which is read only when a server is configured.
export { commandsOf, offerOf } from "../mcp/offer.ts";

export interface ServersNeeds {
  place: Place;
  settings: Settings;
  keys: Keys;
  shell: Shell;
  warn(text: string): void;
}

/** The configured servers, none of them started yet. */
export function serversOf({ place, settings, keys, shell, warn }: ServersNeeds): Server[] {
  const maskKeys = (text: string): string => maskAll(text, keys.values());
  const fetch = openFetch(place.env, { returnsRedirects: true });
  const needs = { place, shell, warn, fetch, maskKeys, whyUnusable, isPortable, schemaProblems };
  return Object.entries(settings.mcpServers ?? {}).map(([name, entry]) => new Server(name, entry, needs));
}

export async function waitFor(servers: readonly Server[], ms: number, signal?: AbortSignal): Promise<void> {
  await within(Promise.all(servers.map(({ settled }) => settled)), ms, signal);
}

export function imageKeeper(session: Session): KeepImage {
  return (bytes) => {
    const type = imageType(bytes);
    const reason = type ? whyUnsendable(bytes, type) : "it is not a PNG, JPEG, GIF or WebP image";
    if (reason) throw new Error(reason);
    return { mime: `image/${type}`, blob: session.putBlob(bytes) };
  };
}
