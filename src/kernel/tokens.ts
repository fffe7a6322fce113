import { remembered } from "../util/remembered.ts";
import type { ContextRecord } from "./event.ts";
import type { Content, Message, Part } from "./message.ts";
import type { ContextUse } from "./outcome.ts";
import type { Session } from "./session/session.ts";

export const CHARS_PER_TOKEN = 4;
const IMAGE_TOKENS = 1200;
/** Role marks, and a call's or a result's id. */
const FRAME_TOKENS = 6;
/** No tokenizer is this much better than the estimate: such a server has cut the prompt, or counts only a part. */
const LEAST_CREDIBLE = 0.6;
const MIN_SCALE = 0.8;
const MAX_SCALE = 3;

/** About four ASCII characters to a token, and one token for each character of three bytes, as in CJK text. */
export function tokensIn(text: string): number {
  const wide = (Buffer.byteLength(text) - text.length) / 2;
  return Math.ceil((text.length - wide) / CHARS_PER_TOKEN + wide);
}

export function tokensOfPart(part: Part | Content): number {
  if (part.type === "media") return IMAGE_TOKENS;
  if (part.type === "call") return FRAME_TOKENS + tokensIn(part.name) + tokensIn(part.input);
  return "text" in part ? tokensIn(part.text) : 0;
}

export function tokensOf(message: Message): number {
  const parts: readonly (Part | Content)[] = message.role === "assistant" ? message.parts : message.content;
  return parts.reduce((sum, part) => sum + tokensOfPart(part), FRAME_TOKENS);
}

interface Reading {
  /** The best figure for the next request: the estimate, corrected by what the server has reported. */
  tokens: number;
  /** The estimate alone, and its share for the system prompt and the tools. */
  estimate: number;
  fixed: number;
  use: ContextUse;
}

/** Measures the next request. Each message is counted once, until a compaction or a rewind changes the history. */
export function measure(session: Session): Reading {
  return meterOf(session)();
}

/** What the next request holds. A front end may call this on every draw. */
export function contextUse(session: Session): ContextUse {
  const { tokens, estimate, use } = measure(session);
  const scaled = Object.entries(use).map(([kind, count]) => [kind, Math.round((count * tokens) / (estimate || 1))]);
  return Object.fromEntries(scaled);
}

const KINDS = { user: "user", assistant: "replies", tool: "results" } as const;

const meterOf = remembered((session: Session): (() => Reading) => {
  let context: ContextRecord | undefined;
  let history: readonly Message[] | undefined;
  let counted = 0;
  let use: ContextUse = { system: 0, tools: 0, user: 0, replies: 0, results: 0 };
  /** A reply from before this time reports on a request that no longer exists. */
  let editedAt = 0;
  let scale = 1;
  /** How far the last report was above its estimate. */
  let surplus = Number.NEGATIVE_INFINITY;

  const estimate = (): number => use.system + use.tools + use.user + use.replies + use.results;

  function restart(): void {
    if (session.context()?.model !== context?.model) scale = 1;
    [context, history, counted, surplus] = [session.context(), session.messages(), 0, Number.NEGATIVE_INFINITY];
    const tools = context?.tools.length ? tokensIn(JSON.stringify(context.tools)) : 0;
    use = { system: tokensIn(context?.system ?? ""), tools, user: 0, replies: 0, results: 0 };
    const edit = session.records().findLast(({ type }) => type === "compaction" || type === "context");
    editedAt = edit ? Date.parse(edit.at) : 0;
  }

  function correct(reported: number): void {
    const ratio = reported / estimate();
    const credible = ratio >= LEAST_CREDIBLE && reported <= (context?.contextWindow ?? 0);
    scale = credible ? Math.min(Math.max(ratio, MIN_SCALE), MAX_SCALE) : 1;
    surplus = credible ? reported - estimate() : Number.NEGATIVE_INFINITY;
  }

  return () => {
    if (session.messages() !== history || session.context() !== context) restart();
    for (const message of session.messages().slice(counted)) {
      if (message.role === "assistant" && (message.timing?.start ?? 0) >= editedAt) correct(message.usage.input);
      use[KINDS[message.role]] += tokensOf(message);
      counted++;
    }
    const tokens = Math.round(Math.max(estimate() * scale, estimate() + surplus));
    return { tokens, estimate: estimate(), fixed: use.system + use.tools, use };
  };
});
