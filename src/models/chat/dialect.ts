import type { JsonObject } from "../../kernel/message.ts";
import type { Thinking } from "../../kernel/model.ts";
import type { SchemaDialect } from "../protocol/schema.ts";
import type { Endpoint } from "../wire.ts";

/** How one vendor's Chat Completions differs from the rest. */
export interface Dialect {
  schemas: SchemaDialect;
  takesCacheKey: boolean;
  /** Added to every request. */
  fields: JsonObject;
  /** Set where each assistant message needs `reasoning_content`: what to send for another model's message. */
  reasoningFiller?: string;
  /** Set where the model is a Gemini that checks signatures: the field that carries them. */
  signatures?: "reasoning_details" | "extra_content";
}

const HOSTS = {
  moonshot: /(^|\.)(moonshot\.(cn|ai)|kimi\.com)$/,
  deepseek: /(^|\.)deepseek\.com$/,
  openrouter: /(^|\.)openrouter\.ai$/,
  openai: /(^|\.)openai\.com$/,
};

const THREE_EFFORTS = { off: "low", minimal: "low", low: "low", medium: "high", high: "high", max: "max" };

export function dialectOf(endpoint: Endpoint): Dialect {
  const { provider, model, maxOutput } = endpoint;
  const thinking = endpoint.reasons === false ? undefined : endpoint.thinking;
  const host = URL.canParse(endpoint.baseUrl) ? new URL(endpoint.baseUrl).hostname : "";
  const vendor = Object.entries(HOSTS).find(([name, hosts]) => name === provider || hosts.test(host))?.[0];
  // Behind a gateway only the id tells. Instruct and distilled builds run on other hosts, some of which refuse the echo.
  const byName = vendor || provider === "ollama" || /instruct|distill/i.test(model) ? "" : model;
  const cap = (most: number): number | undefined => maxOutput && Math.min(maxOutput, most);

  if (vendor === "moonshot" || /(^|\/)kimi/i.test(byName)) {
    // Moonshot counts the cap against the window, so it is well below the most that is allowed.
    const fields = { max_completion_tokens: cap(32_768), ...kimiThinking(model, thinking) };
    return { schemas: "moonshot", takesCacheKey: vendor === "moonshot", fields, reasoningFiller: " " };
  }
  if (vendor === "deepseek" || /(^|\/)deepseek/i.test(byName)) {
    const fields = { max_tokens: cap(65_536), ...deepseekThinking(thinking) };
    return { schemas: "plain", takesCacheKey: false, fields, reasoningFiller: "" };
  }
  const schemas = /gemini/i.test(model) ? "gemini" : /kimi/i.test(model) ? "moonshot" : "plain";
  const signs = /gemini-(?![12]\b)/i.test(model);
  const effort = thinking === "off" ? "none" : thinking === "max" ? "high" : thinking;
  if (vendor === "openrouter") {
    const cache_control = model.includes("anthropic/") ? { type: "ephemeral" } : undefined;
    const reasoning = effort && { effort: thinking === "max" ? "xhigh" : effort };
    const signatures = signs ? "reasoning_details" : undefined;
    return { schemas, takesCacheKey: false, fields: { reasoning, cache_control }, signatures };
  }
  const reasoning_effort = effort === "minimal" ? "low" : effort;
  const signatures = signs ? "extra_content" : undefined;
  return { schemas, takesCacheKey: vendor === "openai", fields: { reasoning_effort }, signatures };
}

/** K2.6 can stop thinking, K2.7 has no setting, and K3 and later have only an effort. */
function kimiThinking(model: string, level: Thinking | undefined): JsonObject {
  if (/k2[.-]6/i.test(model))
    return { thinking: level === "off" ? { type: "disabled" } : { type: "enabled", keep: "all" } };
  return level && /k[3-9]/i.test(model) ? { reasoning_effort: THREE_EFFORTS[level] } : {};
}

function deepseekThinking(level: Thinking | undefined): JsonObject {
  if (level === "off") return { thinking: { type: "disabled" } };
  return level ? { thinking: { type: "enabled" }, reasoning_effort: THREE_EFFORTS[level] } : {};
}
