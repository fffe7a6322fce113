import type { ChatHistoryItem, ChatModelFunctions, LlamaChat } from "node-llama-cpp";
import type { Part } from "../../kernel/message.ts";
import type { ModelRequest } from "../../kernel/model.ts";
import type { Deltas } from "../protocol/draft.ts";
import type { Entry } from "../protocol/history.ts";

export interface Prompt {
  history: ChatHistoryItem[];
  functions?: ChatModelFunctions;
}

export interface Writing {
  chat: LlamaChat;
  entries: readonly Entry[];
  signal: AbortSignal;
  maxTokens: number;
  deltas: Deltas;
}

/** How tools, calls and results are put to one kind of model, and how its reply is read. */
export interface Dialect {
  prompt(request: ModelRequest, entries: readonly Entry[]): Prompt;
  write(request: ModelRequest, prompt: Prompt, writing: Writing): Promise<{ parts: Part[]; cutOff: boolean }>;
}
