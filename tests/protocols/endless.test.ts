import { describe, expect, test } from "vitest";
import { failureOf, listen, resolved, SSE } from "../providers/support.ts";
import { startModel } from "../support/model-server.ts";
import { eventually, project } from "../support/project.ts";
import { delta, frames } from "./support.ts";

const WORDS = "again and ".repeat(100);
const block = (content_block) => ({ type: "content_block_start", index: 0, content_block });
const more = (delta) => ({ type: "content_block_delta", index: 0, delta });
const part = (given) => ({ candidates: [{ content: { parts: [given] } }] });

/** A server that sends `first`, and then `repeated` for as long as it is read. */
function endless(repeated: string, first = "") {
  const seen = { closed: false };
  function raw(response) {
    const write = () => {
      while (!seen.closed && response.write(repeated));
    };
    response.on("close", () => (seen.closed = true)).on("drain", write);
    response.writeHead(200, SSE).write(first);
    write();
  }
  return { seen, raw };
}

describe("a reply that never ends", () => {
  test.each([
    ["deepseek", "text", delta({ content: WORDS })],
    ["deepseek", "reasoning", delta({ reasoning_content: WORDS })],
    ["deepseek", "a call", delta({ tool_calls: [{ index: 0, function: { name: "read", arguments: WORDS } }] })],
    ["deepseek", "hidden reasoning", delta({ reasoning_details: [{ type: "reasoning.encrypted", data: WORDS }] })],
    ["google", "text", part({ text: WORDS })],
    ["google", "calls", part({ functionCall: { name: "read", args: { path: WORDS } } })],
    ["google", "nothing", part({ text: "" })],
    ["anthropic", "text", more({ type: "text_delta", text: WORDS }), block({ type: "text" })],
    ["anthropic", "reasoning", more({ type: "thinking_delta", thinking: WORDS }), block({ type: "thinking" })],
    ["anthropic", "a call", more({ type: "input_json_delta", partial_json: WORDS }), block({ type: "tool_use" })],
    ["anthropic", "hidden reasoning", block({ type: "redacted_thinking", data: WORDS })],
    ["openai", "text", { type: "response.output_text.delta", delta: WORDS }],
    ["openai", "a call", { type: "response.function_call_arguments.delta", delta: WORDS }],
    ["openai", "items", { type: "response.output_item.done", item: { type: "reasoning", encrypted_content: WORDS } }],
  ])("from %s, of %s, is hung up on", async (model, _, event, first = undefined) => {
    const { seen, raw } = endless(frames([event]), frames(first ? [first] : []));
    const { url } = await listen((_request, response) => raw(response));
    const { ask } = await resolved({ model, baseUrl: url, answer: "real", contextWindow: 1000 });
    expect((await failureOf(ask())).message).toContain("outgrew the window of 1000 tokens");
    await eventually(() => seen.closed);
  });

  test("in one endless line is hung up on", async () => {
    const { seen, raw } = endless(WORDS.repeat(100), "data: ");
    const { url } = await listen((_request, response) => raw(response));
    const { ask } = await resolved({ model: "deepseek", baseUrl: url, answer: "real" });
    expect((await failureOf(ask())).message).toContain("not a model's reply");
    await eventually(() => seen.closed);
  });

  test("is asked for once more, and -p prints the answer without its reasoning", async () => {
    const { raw } = endless(frames([delta({ content: WORDS })]));
    const model = await startModel([{ raw }, "They want it short.</think>Add the parser"]);
    const run = await project().run(["-p", "Name the commit.", ...model.args, "--context-window", "20000"]);
    expect([run.code, run.stdout]).toEqual([0, "Add the parser\n"]);
    expect(model.requests[1].prompts.join()).toContain("never ended");
  });
});
