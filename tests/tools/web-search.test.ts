import { expect, test } from "vitest";
import { listen, resolved } from "../providers/support.ts";
import { call, startModel } from "../support/model-server.ts";
import { project } from "../support/project.ts";

const SOURCE = { url: "https://example.invalid/a", title: "A page" };
const ALLOW = ["--allow", "network(127.0.0.1)"];
const search = call("web_search", { query: "zen & code" });

const ANTHROPIC = {
  content: [
    { type: "web_search_tool_result", content: [SOURCE, SOURCE] },
    { type: "web_search_tool_result", content: { error_code: "max_uses_exceeded" } },
    { type: "text", text: "Found." },
  ],
  usage: { input_tokens: 1000, output_tokens: 100, server_tool_use: { web_search_requests: 2 } },
};
const OPENAI = {
  output: [
    { type: "web_search_call" },
    {
      type: "message",
      content: [{ type: "output_text", text: "Found.", annotations: [{ type: "url_citation", ...SOURCE }] }],
    },
  ],
  usage: { input_tokens: 1000, output_tokens: 100 },
};
const groundingMetadata = {
  webSearchQueries: ["a", "b"],
  groundingChunks: [{ web: { uri: SOURCE.url, title: SOURCE.title } }],
};
const GEMINI = {
  candidates: [{ content: { parts: [{ text: "Found." }] }, groundingMetadata }],
  usageMetadata: { promptTokenCount: 1000, candidatesTokenCount: 100 },
};

test.each([
  ["OPENAI_API_KEY", OPENAI, "api.openai.com/v1/responses", 0.0115],
  ["GEMINI_API_KEY", GEMINI, "/v1beta/models/gemini-3.1-flash-lite:generateContent", 0.0284],
])("with %s, a search has sources and a cost", async (variable, body, address, cost) => {
  const { model, sent } = await resolved({ env: { [variable]: "made-up" }, answer: () => Response.json(body) });
  const found = await model.search.run("zen", new AbortController().signal);
  expect(found).toMatchObject({ answer: "Found.", sources: [SOURCE], costUsd: expect.closeTo(cost, 6) });
  expect(sent[0].url).toContain(address);
});

test("a hosted search needs the network, and counts toward the cost limit", async () => {
  const model = await startModel(
    ({ body }) => (body.stream ? search : { raw: (response) => response.end(JSON.stringify(ANTHROPIC)) }),
    { strict: false },
  );
  const { args, env } = model.as("anthropic");
  const run = async (...more) =>
    JSON.parse((await project().run(["-p", "Look.", "--output-format", "json", ...args, ...more], { env })).stdout);
  expect((await run("--max-steps", "1")).denied).toMatchObject([{ allow: "--allow 'tool(web_search)'" }]);
  expect((await run("--max-steps", "1", ...ALLOW, "--deny", "WebSearch")).denied).toHaveLength(1);
  expect((await run("--max-steps", "1", "--allow", "WebSearch", "--deny", "network")).denied).toHaveLength(1);
  expect(model.requests).toHaveLength(3);

  const result = await run("--allow", "WebSearch", "--max-cost", "0.04");
  expect(result.error).toContain("cost limit");
  expect(result.costUsd).toBeGreaterThan(0.046);
  expect(model.requests[4].body.tools).toMatchObject([{ type: "web_search_20250305" }]);
  expect(model.requests[5].results).toEqual([`Found.\n\nSources:\n- A page: ${SOURCE.url}`]);
});

test.each([
  ["searxng", "/search?format=json&q=zen+%26+code", undefined, { results: [{ ...SOURCE, content: "Some\ntext" }] }],
  [
    "brave",
    "/res/v1/web/search?q=zen+%26+code",
    "made-up-brave",
    { type: "search", web: { results: [{ ...SOURCE, description: "<strong>Some</strong> text" }] } },
  ],
])("%s is searched where the vendor has no search, and its refusal is explained", async (service, path, key, body) => {
  const seen = [];
  const { url } = await listen((request, response) => {
    seen.push([request.url, request.headers["x-subscription-token"]]);
    response.writeHead(seen.length > 1 ? 403 : 200).end(JSON.stringify(body));
  });
  const work = project();
  work.writeHome({ ".config/zencode/config.jsonc": JSON.stringify({ webSearch: { service, url: `${url}/` } }) });
  const { results } = await work.turn([search, search], ALLOW, { env: { BRAVE_API_KEY: "made-up-brave" } });
  expect(seen[0]).toEqual([path, key]);
  expect(results).toEqual([
    `Sources:\n- A page: ${SOURCE.url}\n  Some text`,
    expect.stringMatching(/HTTP 403.*(json|BRAVE_API_KEY)/),
  ]);
});
