// The vendors' hosted web searches. Each is a request of its own, so the conversation holds nothing that only one
// vendor could read.
import type { Anthropic } from "@anthropic-ai/sdk";
import type * as Google from "@google/genai/web";
import type OpenAI from "openai";
import type { Found } from "../kernel/model.ts";
import { isObject, parseJson } from "../util/json.ts";
import { costOf, type Price } from "./catalogue.ts";
import type { Connection } from "./connection.ts";
import { classify } from "./errors.ts";
import { geminiUsage } from "./protocol/gemini.ts";
import { responsesUsage } from "./protocol/responses.ts";

const MOST_SEARCHES = 3;

type Post = <Answer>(path: string, body: object) => Promise<Answer>;
type Searched = Pick<Found, "answer" | "sources" | "usage"> & { searches: number };

export async function hostedSearch(
  { provider, baseUrl, headers, fetch }: Connection,
  model: string,
  price: Price,
  query: string,
  signal: AbortSignal,
): Promise<Found> {
  async function post<Answer>(path: string, body: object): Promise<Answer> {
    const sent = { method: "POST", headers: { "content-type": "application/json", ...headers }, signal };
    const response = await fetch(baseUrl + path, { ...sent, body: JSON.stringify(body) });
    const answer = parseJson(await response.text());
    if (!response.ok || !isObject(answer)) throw classify(answer, response);
    return answer as Answer;
  }
  const search = provider.protocol === "anthropic" ? onAnthropic : provider.protocol === "gemini" ? onGemini : onOpenAi;
  const { searches, ...found } = await search(post, model, `Search the web, and say briefly what you find: ${query}`);
  return { ...found, costUsd: (costOf(found.usage, price) ?? 0) + searches * (provider.searchFee ?? 0) };
}

async function onAnthropic(post: Post, model: string, prompt: string): Promise<Searched> {
  const { content, usage } = await post<Anthropic.Message>("/v1/messages", {
    model,
    max_tokens: 4096,
    messages: [{ role: "user", content: prompt }],
    tools: [{ type: "web_search_20250305", name: "web_search", max_uses: MOST_SEARCHES }],
  } satisfies Anthropic.MessageCreateParams);
  const [cached, cacheWrite] = [usage.cache_read_input_tokens ?? 0, usage.cache_creation_input_tokens ?? 0];
  return {
    answer: content.map((block) => (block.type === "text" ? block.text : "")).join(""),
    sources: content.flatMap((block) =>
      block.type === "web_search_tool_result" && Array.isArray(block.content) ? block.content : [],
    ),
    usage: { input: usage.input_tokens + cached + cacheWrite, cached, cacheWrite, output: usage.output_tokens },
    searches: usage.server_tool_use?.web_search_requests ?? 0,
  };
}

async function onOpenAi(post: Post, model: string, input: string): Promise<Searched> {
  const { output, usage } = await post<OpenAI.Responses.Response>("/responses", {
    ...{ model, input, store: false, max_tool_calls: MOST_SEARCHES },
    tools: [{ type: "web_search" }],
  } satisfies OpenAI.Responses.ResponseCreateParams);
  const texts = output
    .flatMap((item) => (item.type === "message" ? item.content : []))
    .filter((piece) => piece.type === "output_text");
  return {
    answer: texts.map(({ text }) => text).join(""),
    sources: texts.flatMap(({ annotations }) => annotations).filter((note) => note.type === "url_citation"),
    usage: responsesUsage(usage),
    searches: output.filter(({ type }) => type === "web_search_call").length,
  };
}

async function onGemini(post: Post, model: string, text: string): Promise<Searched> {
  const { candidates, usageMetadata } = await post<Google.GenerateContentResponse>(
    `/v1beta/models/${model}:generateContent`,
    { contents: [{ role: "user", parts: [{ text }] }], tools: [{ googleSearch: {} } satisfies Google.Tool] },
  );
  const { content, groundingMetadata: { groundingChunks = [], webSearchQueries = [] } = {} } = candidates?.[0] ?? {};
  return {
    answer: (content?.parts ?? []).map((part) => part.text ?? "").join(""),
    sources: groundingChunks.flatMap(({ web }) => (web?.uri ? { url: web.uri, title: web.title ?? "" } : [])),
    usage: geminiUsage(usageMetadata),
    searches: webSearchQueries.length,
  };
}
