import type { Place } from "../host/place.ts";
import type { Settings } from "../settings/schema.ts";

export interface Policy {
  /** Whether this real path may be read with no question, so that a search can leave out what may not. */
  mayRead(path: string): boolean;
}

export function createPolicy(_needs: { place: Place; settings: Settings }): Policy {
  return { mayRead: () => true };
}
