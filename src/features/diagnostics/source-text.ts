import { smallText, statsOf } from "../../host/files.ts";

/** Undefined for what is not checked: a file that is absent, over 1 MB, or not text. */
export function sourceText(path: string): string | undefined {
  const text = smallText(path);
  const isWhole = text !== "" || statsOf(path)?.size === 0;
  return isWhole && !text.includes("\0") ? text.replace(/^\uFEFF/, "") : undefined;
}
