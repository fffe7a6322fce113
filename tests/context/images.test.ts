import { expect, test } from "vitest";
import { call, startModel } from "../support/model-server.ts";
import { project } from "../support/project.ts";
import { open } from "./support.ts";

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const GIF = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7";
const FILES = { "my shot.png": Buffer.from(PNG, "base64"), "dot.gif": Buffer.from(GIF, "base64") };
const look = call("read_file", { path: "my shot.png" });
const times = (text, part) => text.split(part).length - 1;

test.each([
  ["compatible", `"image_url":{"url":"data:image/png;base64,${PNG}"`],
  ["openai", `"image_url":"data:image/png;base64,${PNG}"`],
  ["anthropic", `"media_type":"image/png","data":"${PNG}"`],
  ["google", `"mimeType":"image/png","data":"${PNG}"`],
])("an attached image and one that is read reach %s as images", async (vendor, wire) => {
  const { send, model } = await open(project(FILES), [look], { vendor });
  const { status } = await send("Look.", { attachments: ["my shot.png"] });
  expect([status, model.refused]).toEqual(["done", []]);
  expect(model.requests.map(({ raw }) => times(raw, wire))).toEqual([1, 2]);
});

test("a model that cannot see gets no image by @ or read_file, and both it and the user are told why", async () => {
  const p = project(FILES);
  const providers = { "openai-compatible": { models: { blind: { images: false } } } };
  p.writeHome({ ".config/zencode/config.jsonc": JSON.stringify({ providers }) });
  const model = await startModel([look]);
  const { args } = model.as("compatible", "openai-compatible/blind");
  const { code, stderr } = await p.run(["-p", "What is in @dot.gif?", ...args]);
  const why = "the model openai-compatible/blind cannot see images";
  const { prompts, results, raw } = model.requests[1];
  expect(code).toBe(0);
  for (const text of [stderr, prompts[0]]) expect(text).toMatch(new RegExp(`dot.gif is not attached: .*${why}`));
  expect(results[0]).toContain(why);
  expect([times(raw, PNG), times(raw, GIF)]).toEqual([0, 0]);
});
