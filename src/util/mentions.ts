const MENTION = /(?<=^|[\s(（，。：；])@(?:"([^"\n]+)"|((?:\\ |[^\s`，。：；）])+))/g;
const CODE = /^ {0,3}(```|~~~).*?(?:^ {0,3}\1|(?![\s\S]))|`[^`\n]*`/gms;

/** The paths written as `@path` or `@"a path"`, outside Markdown code. They need not exist. */
export function mentionsIn(text: string): string[] {
  if (!text.includes("@")) return [];
  const found = [...text.replace(CODE, " ").matchAll(MENTION)];
  const paths = found.map(
    ([, quoted, bare = ""]) => quoted ?? bare.replace(/[.,;:!?)]{1,4}$/, "").replaceAll("\\ ", " "),
  );
  return [...new Set(paths)].filter(Boolean);
}
