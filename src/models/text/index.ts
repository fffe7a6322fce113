import {
  AGENT_ORIGIN,
  type Call,
  callsIn,
  currentTurn,
  type Message,
  NO_USAGE,
  type Reply,
  textOf,
} from "../../kernel/message.ts";
import type { ModelDelta, ModelRequest, ModelStream } from "../../kernel/model.ts";
import { finish } from "../protocol/draft.ts";
import type { Speaker } from "../wire.ts";
import { replyGrammar, type Situation } from "./grammar.ts";
import { asText, instructionsFor, pathOf } from "./prompt.ts";
import { partsOf, progressOf } from "./read.ts";
import { isStuck } from "./stuck.ts";

/** With no randomness, a model that has failed twice goes on writing the same. */
const RETRY_TEMPERATURE = 0.6;
const ABSOLUTE_PATH = /(?<![\w./:<*)])\/[\w.]/;

/**
 * The text protocol: one request with tools, put to a model that takes and gives only text. A grammar holds the reply
 * to the protocol where the runner has them, unless the model `thinks`, for which the grammar leaves no room.
 */
export async function askInText(
  ask: (request: ModelRequest, stream: ModelStream) => Promise<Reply>,
  request: ModelRequest,
  stream: ModelStream,
  { speaker, thinks }: { speaker: Speaker; thinks: boolean },
): Promise<Reply> {
  const { system, tools, messages } = request;
  if (tools.length === 0) return ask({ ...request, sampling: { temperature: 0, thinks } }, stream);
  const turn = currentTurn(messages);
  const calls = turn.flatMap(callsIn);
  const last = turn.findLast((one) => one.role === "user" || isOwnReply(one));
  const told = last?.role === "user" ? last.kind : undefined;
  const isRetry = told === "redo" || told === "mend";
  const situation: Situation = {
    mayAnswer: told !== "act" && !isRetry,
    hasRead: calls.some(({ name }) => name === "read_file"),
    mayBeAbsolute: messages.some((one) => isFromPerson(one) && ABSOLUTE_PATH.test(textOf(one))),
    retry: isRetry ? { afresh: told === "redo", paths: calls.filter(isOnFile).map(pathOf) } : undefined,
  };
  const sampling = {
    temperature: failuresIn(turn) > 1 ? RETRY_TEMPERATURE : 0,
    grammar: thinks ? undefined : replyGrammar(told === "finish" ? [] : tools, situation),
    thinks,
  };
  const plain = { system: `${system}\n\n${instructionsFor(tools)}`, tools: [], messages: asText(messages), sampling };

  const stuck = new AbortController();
  let [written, shown] = ["", ""];
  function show(text: string): void {
    if (text.length > shown.length && text.startsWith(shown)) {
      stream.emit({ type: "text_delta", text: text.slice(shown.length) });
      shown = text;
    }
  }
  function emit(delta: ModelDelta): void {
    if (delta.type === "text_delta") read(delta.text);
    else stream.emit(delta);
  }
  function read(piece: string): void {
    written += piece;
    const { text, calling } = progressOf(written);
    show(text);
    if (calling) stream.emit({ type: "call_delta", name: calling, chars: written.length - text.length });
    if (isStuck(written)) stuck.abort();
  }

  const signal = AbortSignal.any([stream.signal, stuck.signal]);
  const raw = await ask({ ...request, ...plain }, { signal, emit }).catch((error: unknown) => {
    if (!stuck.signal.aborted || stream.signal.aborted) throw error;
  });
  const thoughts = raw?.parts.filter(({ type }) => type === "reasoning") ?? [];
  const parts = [...thoughts, ...partsOf(raw ? textOf(raw) : written, tools)];
  const reply = finish(speaker, { stop: "length", usage: NO_USAGE, ...raw, costUsd: raw?.costUsd ?? undefined, parts });
  show(textOf(reply));
  return reply;
}

function isFromPerson(message: Message): boolean {
  return message.role === "user" && message.source === "person";
}

function isOwnReply(message: Message): boolean {
  return message.role === "assistant" && message.origin !== AGENT_ORIGIN;
}

function isOnFile({ name }: Call): boolean {
  return name.endsWith("_file");
}

/** How many calls have failed since the model first replied. */
function failuresIn(turn: ModelRequest["messages"]): number {
  const start = turn.findIndex(isOwnReply);
  return start < 0 ? 0 : turn.slice(start).filter((one) => one.role === "tool" && one.status === "error").length;
}
