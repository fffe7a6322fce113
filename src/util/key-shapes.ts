const SHAPES = [
  /sk-[\w-]{20,}/, // Anthropic, OpenAI, Moonshot, DeepSeek, OpenRouter
  /AIza[\w-]{30,}/,
  /(?:gsk_|xai-|hf_|pplx-|gh[pousr]_|npm_|[sr]k_live_)[A-Za-z0-9]{24,}/,
  /(?:github_pat_|glpat-|nvapi-|xox[abprs]-)[\w-]{20,}/,
  /(?:AKIA|ASIA)[A-Z0-9]{16}\b/,
];
/** Not inside a word, as in "task-…". An escape in JSON or a URL, and a colour code, only look like the start of one. */
const START = /(?<=^|[^A-Za-z0-9]|\\[nrt]|%[0-9A-F]{2}|\[[0-9;]{0,20}m)/;
const KEY = new RegExp(`${START.source}(?:${SHAPES.map(({ source }) => source).join("|")})`, "g");

/** Hides whatever looks like a vendor's key, known to ZenCode or not. */
export function hideKeyShapes(text: string, cover = (_key: string): string => "[key hidden]"): string {
  return text.replace(KEY, cover);
}

/** The same with dots, as many as the key has characters, so that a place in the text stays where it is. */
export function hideKeys(text: string): string {
  return hideKeyShapes(text, (key) => "•".repeat(key.length));
}
