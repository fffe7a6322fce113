import { hideKeyShapes } from "../../text/key-shapes.ts";

/** The same length as the text, so that a place in one is the same place in the other. */
export function hideKeys(text: string): string {
  return hideKeyShapes(text, (key) => "•".repeat(key.length));
}

export function holdsKey(text: string): boolean {
  return hideKeys(text) !== text;
}
