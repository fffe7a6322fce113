import { expect, test } from "vitest";
import { answered, connect, foreign, user } from "./support.ts";

const SKIP = "skip_thought_signature_validator";
const calls = ["a", "b"].map((id) => ({ type: "call", id, name: "read", input: "{}" }));

async function sentTo(provider: string, model: string) {
  const { ask, last } = await connect({ protocol: "chat", provider, model });
  await ask([user("Go."), ...answered(foreign(calls))]);
  return last().history.find(({ role }) => role === "assistant");
}

test("another model's first call gets the placeholder signature where each host looks for it", async () => {
  const routed = await sentTo("openrouter", "google/gemini-3.1-flash-lite");
  expect(routed.reasoning_details).toEqual([
    { type: "reasoning.encrypted", format: "google-gemini-v1", id: routed.tool_calls[0].id, data: SKIP, index: 0 },
  ]);
  const direct = await sentTo("openai-compatible", "gemini-4-neon");
  expect(direct.tool_calls.map(({ extra_content }) => extra_content)).toEqual([
    { google: { thought_signature: SKIP } },
    undefined,
  ]);
});

test.each(["google/gemini-2.5-flash", "qwen/qwen3-coder"])("%s gets none", async (model) => {
  expect(JSON.stringify(await sentTo("openrouter", model))).not.toContain(SKIP);
});
