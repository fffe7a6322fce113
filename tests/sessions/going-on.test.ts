import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { sse } from "../protocols/support.ts";
import { failWith } from "../providers/support.ts";
import { call } from "../support/model-server.ts";
import { project } from "../support/project.ts";
import { agentWith, dump, placeOf, refusal } from "./support.ts";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const LOOK = call("read_file", { path: "a.png" });
const withImage = (script) =>
  agentWith(script, { builtinTools: ["read_file"] }, project({ "a.png": Buffer.from(PIXEL, "base64") }));

test("a deleted image stops neither a request nor a compaction", async () => {
  const work = [1, 2, 3, 4, 5, 6].map((tag) => call("dump", { tag, size: 4000 }));
  const { agent, p, open, of, model } = await withImage([LOOK, "Seen.", ...work]);
  await agent.send("Look.").result;
  await agent.close();
  rmSync(join(placeOf(p).projectDir, "blobs"), { recursive: true });

  const resumed = await open({ session: { resume: "latest" }, contextWindow: 8000 });
  expect(await resumed.send("More.").result).toMatchObject({ status: "done" });
  expect(model.requests[2].raw).toContain("could not be read");
  expect(of("compaction")).not.toEqual([]);
});

test.each([
  [400, "Could not process image"],
  [404, "No endpoints found that support image input"],
  [500, "image input is not supported - hint: you may need to provide the mmproj"],
])("an image that is refused with %i stays out of later requests", async (status, message) => {
  const { agent, model, of } = await withImage(({ index, raw }) =>
    index === 0 ? LOOK : raw.includes(PIXEL) ? failWith(status, { message }) : "Done.",
  );
  for (const prompt of ["Look.", "Next."]) expect((await agent.send(prompt).result).status).toBe("done");
  expect(model.requests.map(({ raw }) => raw.includes(PIXEL))).toEqual([false, true, false, false]);
  expect(of("notice")).toMatchObject([{ text: expect.stringContaining(message) }]);
});

test("a server that wants roles to alternate takes a prompt after a turn that ended early", async () => {
  const roles = ({ history }) => history.map(({ role }) => role).join();
  const { agent, model } = await agentWith(
    (request) => {
      if (/(user|tool),user/.test(roles(request))) return refusal("Conversation roles must alternate user/assistant");
      return [refusal("No."), undefined, call("dump")][request.index] ?? "Done.";
    },
    { maxSteps: 1 },
  );
  for (const status of ["failed", "limit", "done"]) expect((await agent.send("Go.").result).status).toBe(status);
  expect(model.requests).toHaveLength(4);
  expect(model.requests[3].history.slice(0, 4)).toEqual(model.requests[2].history);
});

test("a blocked reply says why", async () => {
  const { model, open } = await agentWith([sse({ candidates: [{ finishReason: "RECITATION" }] })]);
  const agent = await open(model.as("google").options);
  expect((await agent.send("Go.").result).error).toContain("blocked the reply (RECITATION)");
});

test("resuming on another model without naming it says so", async () => {
  const { agent, model, open, p, of } = await agentWith([]);
  await agent.send("Go.").result;
  await agent.close();
  const env = { ...p.env, GEMINI_API_KEY: "made-up-key", GOOGLE_GEMINI_BASE_URL: model.url };
  await open({ model: undefined, baseUrl: undefined, env, session: { resume: "latest" } });
  expect(of("notice")).toMatchObject([{ text: expect.stringContaining("give --model openai-compatible/mock") }]);
});

test("a custom tool that no model could be offered is an error", async () => {
  const parameters = { type: "object", properties: { a: { $ref: "other.json" } } };
  await expect(agentWith([], { tools: [{ ...dump, parameters }] })).rejects.toThrow(/"dump" cannot be offered/);
});
