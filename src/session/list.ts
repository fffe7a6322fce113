import type { SessionInfo } from "../core/session-info.ts";
import type { Place } from "../host/place.ts";

/** Newest first. */
export function sessionsIn(_place: Place): SessionInfo[] {
  return [];
}
