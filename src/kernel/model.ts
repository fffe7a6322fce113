import type { Message, Reply } from "./message.ts";
import type { ToolSpec } from "./tool.ts";

export type Thinking = "off" | "minimal" | "low" | "medium" | "high" | "max";
export const THINKING_LEVELS = ["off", "minimal", "low", "medium", "high", "max"] as const satisfies Thinking[];

const SMALL_WINDOW = 8192;

/** Such a model gets fewer tools and a shorter prompt. */
export function isSmall({ contextWindow, callsInText }: Pick<Model, "contextWindow" | "callsInText">): boolean {
  return contextWindow <= SMALL_WINDOW || callsInText === true;
}

/** Of `PROVIDER/ID`. */
export function providerOf(model: string | undefined): string | undefined {
  return model?.split("/")[0];
}

export interface ModelRequest {
  system: string;
  tools: readonly ToolSpec[];
  messages: readonly Message[];
  /** The same for every request of a session, so that a provider can route it to its cache. */
  cacheKey: string;
  readBlob(hash: string): Uint8Array;
  /** Set by the text protocol. `grammar` is GBNF. */
  sampling?: { temperature: number; grammar?: string; thinks: boolean };
}

export type ModelDelta =
  | { type: "text_delta"; text: string }
  | { type: "reasoning_delta"; text: string }
  /** The model is writing a call, of which `chars` have arrived. */
  | { type: "call_delta"; name: string; chars: number };

export interface ModelStream {
  signal: AbortSignal;
  emit(delta: ModelDelta): void;
}

export type Found = Pick<Reply, "usage" | "costUsd"> & {
  answer: string;
  sources: readonly { url: string; title: string; excerpt?: string }[];
};

/** `url` is where the query goes. */
export type WebSearch = { url: string; run(query: string, signal: AbortSignal): Promise<Found> };

export interface Model {
  /** `PROVIDER/ID` */
  readonly id: string;
  readonly contextWindow: number;
  readonly hasPrice: boolean;
  readonly seesImages: boolean;
  /** Its chat template cannot carry calls and results, so it was not trained to take several steps with tools. */
  readonly callsInText?: boolean;
  /** Its vendor's hosted web search. */
  readonly search?: WebSearch;
  /** Slow work that comes before the first request, such as loading weights. It may change the facts above. */
  prepare?(signal: AbortSignal): Promise<void>;
  /** Resolves only after a clean finish signal, and otherwise throws a ModelError or the signal's reason. */
  reply(request: ModelRequest, stream: ModelStream): Promise<Reply>;
  close?(): Promise<void>;
}
