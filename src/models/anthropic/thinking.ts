import type { MessageCreateParamsStreaming } from "@anthropic-ai/sdk/resources/beta/messages";
import type { Endpoint } from "../wire.ts";

export const BINDING_BETA = "thinking-binding-controls-2026-08-01";

const EFFORTS = { off: "low", minimal: "low", low: "low", medium: "medium", high: "high", max: "max" } as const;
const BUDGETS = { minimal: 1024, low: 2048, medium: 8192, high: 16_384, max: 32_000 };

/** 4.5 for `claude-sonnet-4-5-20250929`, and 0 for an id that has no version of Claude in it. */
function versionOf(model: string): number {
  const [, major = 0, minor = 0] = /claude-(?:[a-z]+-)?(\d+)(?:[-.](\d)(?!\d))?/.exec(model) ?? [];
  return Number(`${major}.${minor}`);
}

/** Whether the model ties a thinking block to all that came before it, which compaction or a new tool changes. */
export function bindsThinking(model: string): boolean {
  return versionOf(model) > 5 && !model.includes("haiku");
}

export function thinkingFields(
  { model, thinking: level, reasons }: Endpoint,
  maxTokens: number,
  bound: boolean,
): Pick<MessageCreateParamsStreaming, "thinking" | "output_config"> {
  if (!bound && reasons === false) return {};
  // A bound model keeps thinking, at the lowest effort: only then can it be told to drop the blocks that no longer fit.
  if (!bound && level === "off") return { thinking: { type: "disabled" } };
  if (bound || versionOf(model) >= 4.6) {
    const binding = bound && { block_binding: { prefix_mismatch_behavior: "drop_block" as const } };
    const thinking = { type: "adaptive", display: "summarized", ...binding } as const;
    return { thinking, ...(level && { output_config: { effort: EFFORTS[level] } }) };
  }
  if (!level || level === "off") return {};
  return { thinking: { type: "enabled", budget_tokens: Math.min(BUDGETS[level], Math.floor(maxTokens * 0.75)) } };
}
