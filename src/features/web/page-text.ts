import { runInNewContext } from "node:vm";
import type { Answer } from "../../host/http.ts";

const MAX_MB = 2;
const CONVERT_SECONDS = 5;
const TEXT_TYPE = /^text\/|[/+](json|xml|javascript|yaml|toml)\b|^$/;

/** The body as text, and HTML as Markdown whose links are absolute. */
export async function pageText(answer: Answer, url: URL): Promise<string> {
  const type = answer.headers.get("content-type")?.toLowerCase() ?? "";
  if (!TEXT_TYPE.test(type)) throw new Error(`It is ${type.split(";")[0]}, not text.`);
  const chunks: Uint8Array[] = [];
  let room = MAX_MB * 2 ** 20;
  for await (const chunk of answer.body ?? []) {
    chunks.push(chunk.subarray(0, room));
    room -= chunk.length;
    if (room < 0) break;
  }
  const bytes = Buffer.concat(chunks);
  const declared = /charset=["']?([\w-]+)/i.exec(
    `${type} ${type.includes("html") ? bytes.toString("latin1", 0, 2048) : ""}`,
  )?.[1];
  const { default: iconv } = await import("iconv-lite");
  const text = iconv.decode(bytes, declared && iconv.encodingExists(declared) ? declared : "utf-8");
  const page = type.includes("html") ? await markdownOf(text, url) : text;
  return room < 0 ? `${page}\n[Only the first ${MAX_MB} MB were fetched.]` : page;
}

async function markdownOf(html: string, url: URL): Promise<string> {
  const { NodeHtmlMarkdown } = (await import("node-html-markdown")).default;
  const convert = (): string =>
    NodeHtmlMarkdown.translate(html.replace(/^\s*<!doctype[^>]*>/i, ""), {
      ignore: ["script", "style", "noscript", "svg", "template", "nav", "head"],
      maxConsecutiveNewlines: 2,
    });
  let markdown: string;
  try {
    // Unclosed tags can keep the converter busy for minutes, and only a script's timeout can stop synchronous code.
    markdown = runInNewContext("convert()", { convert }, { timeout: CONVERT_SECONDS * 1000 }) as string;
  } catch {
    throw new Error(`Its HTML is too tangled to read within ${CONVERT_SECONDS} s.`);
  }
  return markdown.replace(/(?<=\]\()\.{0,2}\/[^\s()]{0,2000}(?=[\s)])/g, (link) =>
    URL.canParse(link, url) ? new URL(link, url).href : link,
  );
}
