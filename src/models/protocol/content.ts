// Reasoning and tool calls that a server has left in a reply's text.
import type { Call, Json, JsonObject, Part } from "../../kernel/message.ts";
import type { ToolSpec } from "../../kernel/tool.ts";
import { isObject, listOf, objectOf, parseJson, stringOf } from "../../util/json.ts";
import type { Deltas } from "./draft.ts";

/** What a call that was printed as text starts with. */
const OPENERS = ["<tool_call>", "<function=", "<|tool_calls_section_begin|>", "<|tool_call_begin|>", "[TOOL_REQUEST]"];
const [THINK, END_THINK] = ["<think>", "</think>"];
const MARKS = [THINK, END_THINK, ...OPENERS];
/** How text ends when the tag after it is only spoken of: in the middle of a sentence, or with an opening quote. */
const MENTION = /([^\s.!?。！？] +|(^|\s)["'“‘(])$/;
const MENTION_CHARS = 8;
/** A model stuck in a loop can print an opener thousands of times, and each costs a scan of the rest. */
const MOST_FALSE_STARTS = 100;
/** Only the start of a line can make it a fence or a quotation. */
const LINE_START_CHARS = 200;

/**
 * Text is shown as it comes, up to what may be a call; the rest waits until the reply has ended.
 *
 * Some templates put the opening tag in the prompt, so that only the closing one is in the reply. Nothing tells such
 * reasoning from an answer until that tag comes. `startsInThought` says to expect it, as the last reply had one.
 */
export class ContentReader {
  lackedOpeningTag = false;
  readonly #tools: readonly ToolSpec[];
  readonly #show: Deltas;
  #quoting = new Quoting();
  #phase: "start" | "thinking" | "thought" | "text" | "call" = "start";
  /** Whether a closing tag would turn the text so far into reasoning. */
  #mayBeThought = true;
  /** Whether that text is being shown as reasoning meanwhile. */
  #shownAsThought: boolean;
  #given = "";
  #reasoning = "";
  #text = "";
  #textEnd = "";
  #pending = "";

  constructor(tools: readonly ToolSpec[], show: Deltas, startsInThought = false) {
    this.#tools = tools;
    this.#show = show;
    this.#shownAsThought = startsInThought;
  }

  add(piece: string): void {
    this.#given += piece;
    this.#pending += piece;
    if (this.#phase === "start") this.#readStart();
    if (this.#phase === "thinking") this.#readThinking();
    if (this.#phase === "thought") this.#skipGap();
    if (this.#phase === "text") this.#readText();
    if (this.#phase === "call") this.#show.call("", this.#pending.length);
  }

  /** Reasoning that the server has set apart itself, so the text holds none. */
  addReasoning(piece: string): void {
    this.#beginAnswer();
    this.#show.reasoning(piece);
  }

  /** The reply's parts, with the reasoning and calls that were in its text as parts of their own. */
  end(parts: readonly Part[]): Part[] {
    if (this.#phase === "thinking") this.#think(this.#take(this.#pending.length));
    const tools = parts.some(({ type }) => type === "call") ? [] : this.#tools;
    // Reasoning may try out a call.
    const { closingTag } = recoverCalls(this.#pending, tools);
    if (this.#mayBeThought && closingTag !== undefined) this.#closeAfter(closingTag);
    const { text, calls } = recoverCalls(this.#pending, tools);
    this.#beginAnswer();
    this.#show.text(text);
    const answer = this.#text + text;
    if (answer === this.#given) return [...parts];

    const lastText = parts.findLast(({ type }) => type === "text");
    const found: Part[] = [
      { type: "reasoning", text: this.#reasoning.trim() },
      { ...lastText, type: "text", text: calls.length > 0 ? answer.trimEnd() : answer },
      ...calls,
    ];
    return parts.flatMap((part) => (part === lastText ? found : part.type === "text" ? [] : part));
  }

  #readStart(): void {
    const start = this.#pending.replace(/^\s{1,64}/, "");
    const tag = [THINK, END_THINK].find((each) => start.startsWith(each));
    if (tag) {
      this.#beginAnswer();
      [this.#phase, this.#pending] = [tag === THINK ? "thinking" : "thought", start.slice(tag.length)];
    } else if (!THINK.startsWith(start) && !END_THINK.startsWith(start)) this.#phase = "text";
  }

  #readThinking(): void {
    const { at, mark } = findMark(this.#pending, [END_THINK]);
    this.#think(this.#take(at));
    if (mark) [this.#phase, this.#pending] = ["thought", this.#pending.slice(END_THINK.length)];
  }

  #skipGap(): void {
    this.#pending = this.#pending.trimStart();
    if (this.#pending) this.#phase = "text";
  }

  #readText(): void {
    while (this.#phase === "text") {
      const { at, mark } = findMark(this.#pending, MARKS);
      this.#say(this.#take(at));
      if (!mark) return;
      if (this.#quoting.quoted) this.#say(this.#take(1));
      else if (OPENERS.includes(mark) && this.#tools.length > 0) this.#phase = "call";
      else if (mark === END_THINK && this.#mayBeThought && !MENTION.test(this.#textEnd)) this.#closeAfter(0);
      else {
        // A later closing tag belongs to this opening one, or may be inside this call.
        if (mark !== END_THINK) this.#beginAnswer();
        this.#say(this.#take(1));
      }
    }
  }

  /** The text so far, and this much of what is pending, turn out to be reasoning. */
  #closeAfter(length: number): void {
    this.#reasoning = this.#text;
    this.#think(this.#take(length));
    // What was shown as text cannot be taken back, but it can be set apart.
    if (!this.#shownAsThought && this.#text) this.#show.text("\n\n");
    [this.#text, this.#textEnd, this.#quoting] = ["", "", new Quoting()];
    [this.#phase, this.#pending] = ["thought", this.#pending.slice(END_THINK.length)];
    this.lackedOpeningTag = true;
    this.#beginAnswer();
    this.#skipGap();
  }

  /** From here on, text is the answer, and so is any that has come. */
  #beginAnswer(): void {
    if (this.#shownAsThought) this.#show.text(this.#text);
    [this.#mayBeThought, this.#shownAsThought] = [false, false];
  }

  #take(length: number): string {
    const taken = this.#pending.slice(0, length);
    this.#pending = this.#pending.slice(length);
    return taken;
  }

  #think(text: string): void {
    this.#reasoning += text;
    this.#show.reasoning(text);
  }

  #say(text: string): void {
    this.#text += text;
    this.#textEnd = (this.#textEnd + text).slice(-MENTION_CHARS);
    this.#quoting.read(text);
    this.#show[this.#shownAsThought ? "reasoning" : "text"](text);
  }
}

/** Where the first mark starts, or what may turn out to be one when more has come; else the end of the text. */
function findMark(text: string, marks: readonly string[]): { at: number; mark?: string } {
  for (const { index: at } of text.matchAll(/[<[]/g)) {
    const mark = marks.find((each) => text.startsWith(each, at));
    if (mark || marks.some((each) => each.startsWith(text.slice(at)))) return { at, mark };
  }
  return { at: text.length };
}

type Groups = Record<string, string | undefined>;
type Printed = Pick<Call, "name" | "input">;

interface Form {
  /** Matches one whole call where an opener stands. Closing tags may be missing at the end of the reply. */
  pattern: RegExp;
  read(groups: Groups, tools: readonly ToolSpec[]): Printed;
}

/** The body of a JSON call: a closing tag inside one of its strings does not end it. */
const JSON_BODY = String.raw`(?<body>\{(?:"(?:[^"\\]|\\.)*"|[^"])*?|\{.*?)`;

const FORMS: readonly Form[] = [
  // Hermes and Qwen 3, and LM Studio's fallback
  { pattern: form(String.raw`<tool_call>\s*${JSON_BODY}(?:</tool_call>|(?=<tool_call>)|$)`), read: readJson },
  { pattern: form(String.raw`\[TOOL_REQUEST\]\s*${JSON_BODY}(?:\[END_TOOL_REQUEST\]|$)`), read: readJson },
  // Qwen3-Coder, which often leaves out the wrapper
  {
    pattern: form(
      String.raw`(?:<tool_call>\s*)?<function=(?<name>[^>\s]{1,128})>(?=\s*(?:<parameter=|</function>|$))`,
      String.raw`(?<body>(?:\s*<parameter=.*?(?:</parameter>|(?=</function>\s*(?:</tool_call>|<function=|$))|$))*)`,
      String.raw`\s*(?<closed></function>)?(?:\s*</tool_call>)?`,
    ),
    read: readParameters,
  },
  // GLM
  {
    pattern: form(
      String.raw`<tool_call>\s*(?<name>[\w.-]+)(?<body>(?:\s*<arg_key>[^<]*</arg_key>\s*<arg_value>`,
      String.raw`(?:(?!</arg_value>).)*</arg_value>)*)\s*(?:</tool_call>|$)`,
    ),
    read: ({ name = "", body = "" }, tools) => {
      const found = body.matchAll(/<arg_key>(.*?)<\/arg_key>\s*<arg_value>(.*?)<\/arg_value>/gs);
      return { name, input: inputOf([...found], name, tools) };
    },
  },
  // Kimi K2
  {
    pattern: form(
      String.raw`(?:<\|tool_calls_section_begin\|>\s*)?<\|tool_call_begin\|>\s*(?:functions\.)?(?<name>[\w.-]+)(?::\d+)?\s*`,
      String.raw`<\|tool_call_argument_begin\|>(?<body>.*?)(?:<\|tool_call_end\|>|$)(?:\s*<\|tool_calls_section_end\|>)?`,
    ),
    read: ({ name = "", body = "" }) => ({ name, input: body.trim() }),
  },
];

/**
 * Takes out of `printed` each call that names a declared tool and is not quoted. The calls have no ids yet.
 * `closingTag` is where the first `</think>` stands that is not in one of them, quoted or spoken of.
 */
export function recoverCalls(
  printed: string,
  tools: readonly ToolSpec[],
): { text: string; calls: Call[]; closingTag: number | undefined } {
  const quoting = new Quoting();
  const calls: Call[] = [];
  let closingTag: number | undefined;
  let text = "";
  let done = 0;
  let falseStarts = 0;
  for (const { index } of printed.matchAll(/[<[]/g)) {
    const mark = MARKS.find((each) => printed.startsWith(each, index));
    if (index < done || !mark) continue;
    const before = printed.slice(done, index);
    [text, done] = [text + before, index];
    if (quoting.read(before).quoted) continue;
    if (mark === END_THINK && !MENTION.test(before.slice(-MENTION_CHARS))) closingTag ??= index;
    if (!OPENERS.includes(mark) || falseStarts > MOST_FALSE_STARTS) continue;
    const found = callAt(printed.slice(index), tools);
    if (!found) falseStarts++;
    else if (tools.some(({ name }) => name === found.name)) {
      calls.push({ type: "call", id: "", name: found.name, input: found.input });
      done += found.whole.length;
    } else {
      // No call is looked for inside another tool's, but reasoning may have left that one unfinished.
      const [skipped = ""] = found.whole.split(END_THINK, 1);
      [text, done] = [text + skipped, done + skipped.length];
    }
  }
  text += printed.slice(done);
  return { text: calls.length > 0 ? text.trimEnd() : text, calls, closingTag };
}

function callAt(text: string, tools: readonly ToolSpec[]): (Printed & { whole: string }) | undefined {
  for (const { pattern, read } of FORMS) {
    const match = pattern.exec(text);
    if (match?.groups) return { ...read(match.groups, tools), whole: match[0] };
  }
  return undefined;
}

function form(...pieces: string[]): RegExp {
  return new RegExp(`^${pieces.join("")}`, "s");
}

/** Broken JSON that names a tool is still a call, so that the model learns why it did not run. */
function readJson({ body = "" }: Groups): Printed {
  const call = parseJson(body);
  if (!isObject(call)) return { name: /^\{\s*"name"\s*:\s*"([^"]+)"/.exec(body)?.[1] ?? "", input: body };
  const args = call.arguments ?? call.parameters ?? {};
  return { name: stringOf(call.name), input: typeof args === "string" ? args : JSON.stringify(args) };
}

function readParameters({ name = "", body = "", closed }: Groups, tools: readonly ToolSpec[]): Printed {
  // A value of one line is also ended by the tag of another declared parameter.
  const mended = body.replace(
    /<parameter=[^>]{1,128}>\n?[^\n<]*\n?(?=<parameter=([^>]{1,128})>)/g,
    (value, next: string) => (Object.hasOwn(propertiesOf(name, tools), next) ? `${value}</parameter>` : value),
  );
  const found = [...mended.matchAll(/<parameter=([^>]{1,128})>(?:\r?\n)?(.*?)(?:\r?\n)?(<\/parameter>|$)/gs)];
  const [, , last = "", end] = found.at(-1) ?? [];
  // Several lines with nothing to close them may be half of a file. Broken JSON gets the model told so.
  const cutOff = !closed && !end && last.includes("\n");
  return { name, input: inputOf(found, name, tools).slice(0, cutOff ? -2 : undefined) };
}

function propertiesOf(name: string, tools: readonly ToolSpec[]): JsonObject {
  return objectOf(tools.find((tool) => tool.name === name)?.parameters.properties);
}

/** In the tagged forms every value is bare text, and only the schema tells `5` from `"5"`. */
function inputOf(pairs: readonly RegExpMatchArray[], name: string, tools: readonly ToolSpec[]): string {
  const properties = propertiesOf(name, tools);
  const entries = pairs.map(([, key = "", raw = ""]): [string, Json] => {
    const schema = objectOf(properties[key.trim()]);
    const types = [schema, ...listOf(schema.anyOf ?? schema.oneOf)].flatMap((each) => objectOf(each).type);
    const value = types.includes("string")
      ? raw
      : parseJson(raw.replace(/^(True|False)$/, (word) => word.toLowerCase()));
    return [key.trim(), value === undefined ? raw : value];
  });
  return JSON.stringify(Object.fromEntries(entries));
}

/** Follows Markdown as it arrives, to tell whether what comes next is in a code fence, a code span or a quotation. */
class Quoting {
  #fence = "";
  #lineStart = "";
  /** How many backticks opened the code span, and how many have just been read. */
  #span = 0;
  #ticks = 0;

  read(text: string): this {
    for (const character of text) {
      if (character === "\n") {
        this.#endLine();
        continue;
      }
      if (this.#lineStart.length < LINE_START_CHARS) this.#lineStart += character;
      if (character === "`") this.#ticks++;
      else [this.#span, this.#ticks] = [this.#spanNow(), 0];
    }
    return this;
  }

  get quoted(): boolean {
    return this.#fence !== "" || this.#spanNow() > 0 || /^\s*(>|~~~)/.test(this.#lineStart);
  }

  #spanNow(): number {
    return this.#span === this.#ticks ? 0 : this.#span || this.#ticks;
  }

  #endLine(): void {
    const [, mark = "", after = ""] = /^\s*(?:[-*] |\d+\. )?(`{3,}(?!.*`)|~{3,})(.*)/.exec(this.#lineStart) ?? [];
    if (!this.#fence) this.#fence = mark;
    else if (mark.startsWith(this.#fence) && !after.trim()) this.#fence = "";
    [this.#lineStart, this.#span, this.#ticks] = ["", 0, 0];
  }
}
