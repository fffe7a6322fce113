import type { Tool } from "../core/tool.ts";
import type { Place } from "../host/place.ts";

export function fileTools(_needs: { place: Place }): Tool[] {
  return [];
}

/** Workspace files that ignore files let through, relative to it. */
export async function workspaceFiles(_needs: { place: Place }, _signal: AbortSignal): Promise<string[]> {
  return [];
}
