import { type Call, type Part, textPart } from "../../kernel/message.ts";
import type { ToolSpec } from "../../kernel/tool.ts";
import { recoverCalls } from "../protocol/content.ts";
import { ANSWER, takesFileBlocks } from "./prompt.ts";

/** With no grammar to stop it, a model may dress the line as a heading, or in bold. */
const FILE_START = /^[#* ]*File:[* ]*`?(?<path>[^\n`*]+)[`* ]*\n+(?<fence>`{3,})[^\n`]*\n/m;
const ACTION_START = /^[#* ]*File:|<tool_call>/m;

/** The text and the calls in a whole reply. The calls have no ids yet. */
export function partsOf(written: string, tools: readonly ToolSpec[]): Part[] {
  const answer = answerIn(written);
  if (answer !== undefined) return [textPart(answer)];
  const start = tools.some(takesFileBlocks) ? FILE_START.exec(written) : null;
  const { text, calls } = recoverCalls(written.slice(0, start?.index), tools);
  const before = [...(text.trim() ? [textPart(text)] : []), ...calls];
  if (!start) return before;
  const { path = "", fence = "" } = start.groups ?? {};
  const { content, rest } = blockIn(written.slice(start.index + start[0].length), fence);
  // A block that is never closed, or that a stray fence follows, may be half of a file. Broken JSON gets the model told so.
  const isWhole = rest !== undefined && !(/md$/i.test(path.trim()) && rest.split(FILE_START, 1)[0]?.includes(fence));
  const input = JSON.stringify({ path: path.trim(), content }).slice(0, isWhole ? undefined : -2);
  const write: Call = { type: "call", id: "", name: "write_file", input };
  return [...before, write, ...partsOf(rest ?? "", tools)];
}

/** Of a reply that is still being written: the text that is sure to stay text, and the tool that is being called. */
export function progressOf(written: string): { text: string; calling?: string } {
  const answer = answerIn(written);
  if (answer !== undefined) return { text: answer };
  const start = ACTION_START.exec(written);
  if (!start) return { text: written.slice(0, written.lastIndexOf("\n") + 1) };
  const calling = start[0].endsWith(":") ? "write_file" : /"name": *"([^"]+)"/.exec(written.slice(start.index))?.[1];
  return { text: written.slice(0, start.index), calling };
}

/** Nothing in an answer is acted on, so it can quote a file or a call. */
function answerIn(written: string): string | undefined {
  const text = written.trimStart();
  return text.startsWith(ANSWER) ? text.slice(ANSWER.length).trimStart() : undefined;
}

/** Up to the closing fence. A fence that names a language opens a block inside this one, as in a README. */
function blockIn(text: string, fence: string): { content: string; rest?: string } {
  let depth = 0;
  for (const line of text.matchAll(new RegExp(`^${fence}(.*)$`, "gm"))) {
    depth += line[1]?.trim() ? 1 : -1;
    if (depth < 0) return { content: text.slice(0, line.index), rest: text.slice(line.index + line[0].length) };
  }
  return { content: text };
}
