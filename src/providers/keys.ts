import type { Place } from "../host/place.ts";

export interface Keys {
  /** The names of the variables that hold provider keys. */
  readonly variables: readonly string[];
  /** Every key that was found, so that it can be masked. */
  values(): readonly string[];
}

export interface KeyOptions {
  place: Place;
  /** A key that an SDK user passed in. */
  apiKey: string | undefined;
}

export async function loadKeys({ apiKey }: KeyOptions): Promise<Keys> {
  return { variables: [], values: () => (apiKey ? [apiKey] : []) };
}
