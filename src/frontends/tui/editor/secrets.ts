/** The shapes of the providers' API keys. */
const API_KEY = /\b(?:sk-[\w-]{20,}|AIza[\w-]{30,})/g;

/** The same length as the text, so that a place in one is the same place in the other. */
export function hideKeys(text: string): string {
  return text.replace(API_KEY, (key) => "•".repeat(key.length));
}

export function holdsKey(text: string): boolean {
  return text.search(API_KEY) >= 0;
}
