import { GoogleGenAI } from "@google/genai/web";
import { expect, test } from "vitest";
import { call, together } from "../support/model-server.ts";
import { answered, connect, foreign, TARGETS, user } from "./support.ts";

// Google's types describe its client's arguments, not what is sent. So its client is the witness for the rest.

test.each([
  ["gemini-3.1-flash-lite", "medium"],
  ["gemini-2.5-pro", "low"],
  ["models/gemma-3-27b-it", undefined],
])("the request to %s is the one that Google's client makes", async (id, thinking) => {
  const script = [together(call("read", { path: "a" }), call("write")), "Done.", "Done."];
  const { ask, last, model } = await connect({ ...TARGETS.gemini, model: id, thinking }, script);
  const image = { type: "media", mime: "image/png", blob: "pixels" };
  const start = [user("Hi."), foreign([{ type: "text", text: "Yes?" }]), { ...user(""), content: [image] }];
  const [reply, first, second] = answered(await ask(start));
  await ask([...start, reply, { ...first, content: [image] }, second]);
  const ours = last();

  const { contents, systemInstruction, tools, generationConfig } = ours.body;
  const client = new GoogleGenAI({ apiKey: "made-up", httpOptions: { baseUrl: model.url, apiVersion: "v1beta" } });
  const config = {
    systemInstruction: systemInstruction.parts[0].text,
    tools,
    thinkingConfig: generationConfig.thinkingConfig,
    automaticFunctionCalling: { disable: true },
    automaticContinuation: false,
  };
  for await (const _ of await client.models.generateContentStream(structuredClone({ model: id, contents, config })));
  expect(model.requests).toHaveLength(3);
  expect([ours.path, ours.body]).toEqual([last().path, last().body]);
});
