import type { Place } from "../host/place.ts";
import type { Settings } from "./schema.ts";

export interface LoadedSettings {
  settings: Settings;
  /** Whether this folder may run programs, loosen rules and name endpoints. */
  trusted: boolean;
  warnings: readonly string[];
}

/** `overrides` come from flags or SDK options, and win over every file. */
export async function loadSettings(_place: Place, overrides: Settings, trust: boolean): Promise<LoadedSettings> {
  return { settings: overrides, trusted: trust, warnings: [] };
}
