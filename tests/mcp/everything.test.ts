import { expect, test } from "vitest";
import { call, together } from "../support/model-server.ts";
import { project } from "../support/project.ts";
import { everything } from "./servers.ts";
import { agentWith } from "./support.ts";

const DOCUMENT = "demo://resource/static/document/architecture.md";

test.each([
  ["stdio", "anthropic"],
  ["http", "google"],
  ["sse", "moonshot"],
])("tools, resources and prompts of server-everything work over %s, with %s", async (type, vendor) => {
  const calls = together(
    call("mcp__ev__get-sum", { a: 2, b: 3 }),
    call("mcp__ev__get-structured-content", { location: "Chicago" }),
    call("mcp__ev__get-resource-reference", { resourceType: "Text", resourceId: 1 }),
    call("mcp__ev__trigger-long-running-operation", { duration: 0.2, steps: 2 }),
    call("mcp_resources", { server: "ev" }),
    call("mcp_resources", { server: "ev", uri: DOCUMENT }),
    call("mcp__ev__get-sum", { a: "two" }),
    call("mcp__ev__get-tiny-image"),
  );
  const { turn, model, events } = await agentWith(project(), { ev: await everything(type) }, [calls], { vendor });
  const { status, results } = await turn();
  expect([status, model.refused]).toEqual(["done", []]);
  const [sum, structured, embedded, slow, listed, read, bad] = results;
  expect(sum).toContain("The sum of 2 and 3 is 5");
  expect(structured.match(/humidity/g)).toHaveLength(1);
  expect(embedded).toContain("This is a plaintext resource");
  expect(slow).toContain("completed");
  expect(events).toContainEqual(expect.objectContaining({ type: "call_output", text: expect.stringContaining("1/2") }));
  expect(listed).toContain(DOCUMENT);
  expect(read).toContain("Architecture");
  expect(bad).toContain("bad arguments");
  expect(model.requests[1].raw).toContain("iVBORw0KGgo");
  expect(model.requests[0].system).toContain("The MCP server ev says");

  expect((await turn("/mcp__ev__args-prompt")).error).toBe("city is missing. Write /mcp__ev__args-prompt CITY [STATE]");
  await turn('/mcp__ev__args-prompt "San Jose" New Mexico');
  expect(model.requests.at(-1).prompts.at(-1)).toContain("San Jose, New Mexico");
});
