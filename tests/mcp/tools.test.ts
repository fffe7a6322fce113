import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { withFullNames } from "../../src/features/mcp/tools.ts";
import { call, MADE_UP_KEY, together } from "../support/model-server.ts";
import { eventually, project } from "../support/project.ts";
import { httpServer, small } from "./servers.ts";
import { agentWith, slashMcp } from "./support.ts";

const ofMcp = (request) => request.toolNames.filter((name) => name.startsWith("mcp"));
const object = (properties) => ({ type: "object", properties });

test("names are valid and distinct, whatever the servers and tools are called and in whatever order", () => {
  const word = fc.oneof(
    fc.constantFrom("a", "a.b", "a_b", "a__b", "b", "_", "é"),
    fc.string({ maxLength: 90, size: "max" }),
  );
  const origins = fc.uniqueArray(fc.record({ server: fc.record({ name: word }), name: word }), {
    selector: (each) => JSON.stringify(each),
  });
  fc.assert(
    fc.property(origins, (items) => {
      const names = withFullNames(items).map(({ fullName }) => fullName);
      for (const name of names) expect(name).toMatch(/^mcp__[\w-]{2,59}$/);
      expect(new Set(names).size).toBe(items.length);
      expect(withFullNames(items.toReversed()).map(({ fullName }) => fullName)).toEqual(names.toReversed());
    }),
    { seed: 1 },
  );
});

test("a bad tool disables only itself and is named, and odd schemas are adapted for each vendor", async () => {
  const tools = [
    { name: "good", inputSchema: object({ a: { type: "string" } }) },
    { name: "either", inputSchema: { anyOf: [object({ a: { type: "string" } }), object({ b: { type: "number" } })] } },
    { name: "nullable", inputSchema: object({ a: { type: "array", items: { type: ["object", "null"] } } }) },
    { name: "odd.output", inputSchema: object({}), outputSchema: { type: "object", required: ["absent"] } },
    { name: "lost_ref", inputSchema: object({ a: { $ref: "#/$defs/none" } }) },
    { name: "bad_pattern", inputSchema: object({ a: { type: "string", pattern: "(?P<x>a" } }) },
    { name: "not_a_schema", inputSchema: "text" },
    { name: "good", inputSchema: object({}) },
    null,
  ];
  const calls = together(call("mcp__s__either", { b: 1 }), call("mcp__s__odd_output"));
  const { agent, model, turn, notices } = await agentWith(project(), { s: small({ tools }) }, [calls]);
  expect((await turn()).results).toEqual(['either got {"b":1}', "odd.output got {}"]);
  for (const vendor of ["google", "moonshot", "anthropic", "openai"]) {
    await agent.configure(model.as(vendor).options);
    expect((await turn()).status).toBe("done");
    expect(ofMcp(model.requests.at(-1))).toEqual(
      ["either", "good", "nullable", "odd_output"].map((n) => `mcp__s__${n}`),
    );
  }
  expect(model.refused).toEqual([]);
  expect(notices()).toMatch(/lost_ref \(.*bad_pattern \(.*not_a_schema \(.*good \(an earlier.*number 9/);
});

test("a schema that a vendor would refuse is kept out of requests, and its tool still works", async () => {
  const tools = Object.entries({
    plain: { a: { type: "string" } },
    odata: { $top: { type: "integer" } },
    old_bound: { a: { type: "array", items: { type: "number", minimum: 0, exclusiveMinimum: true } } },
    own_type: { a: { type: "file" } },
    half: { a: { description: "\ud83d" } },
  }).map(([name, properties]) => ({ name, inputSchema: object(properties) }));
  const script = [call("mcp_call", { name: "mcp__s__odata", arguments: { $top: 3 } })];
  const { turn, model } = await agentWith(project(), { s: small({ tools }) }, script, { vendor: "anthropic" });
  expect((await turn()).results).toEqual(['odata got {"$top":3}']);
  expect(ofMcp(model.requests[0])).toEqual(["mcp__s__plain", "mcp_call", "mcp_find"]);
  expect(model.requests[0].raw).toContain("odata old_bound own_type half");
});

test("200 tools add under 8 kB, and are found and called without a change to the prefix", async () => {
  const name = "mcp__big__get_record_of_kind_137";
  const bare = await agentWith(project(), {}, []);
  await bare.turn();
  const big = small({ many: 200, greeting: { instructions: 'Long "notes".\n'.repeat(900) } });
  const { turn, model } = await agentWith(
    project(),
    { big },
    [
      call("mcp_find", { query: "zebra records" }),
      together(
        call("mcp_call", { name, arguments: { id: 1 } }),
        call(name, { id: 2 }),
        call("mcp_call", { name, arguments: {} }),
        call("mcp_call", { name: "bash", arguments: { command: "true" } }),
        call("mcp_call", { name: "mcp__big__write" }),
      ),
    ],
    { permissions: { deny: ["mcp(big/write)"] } },
  );
  const [found, ...results] = (await turn()).results;
  expect(JSON.parse(found.split("\n")[0])).toMatchObject({ name, parameters: { required: ["id"] } });
  const wanted = ['137 got {"id":1}', '137 got {"id":2}', "bad arguments", 'no MCP tool "bash"', "mcp(big/write)"];
  expect(results).toEqual(wanted.map((text) => expect.stringContaining(text)));
  const [first, , last] = model.requests;
  expect(Buffer.byteLength(first.raw) - Buffer.byteLength(bare.model.requests[0].raw)).toBeLessThan(8000);
  expect([last.system, last.body.tools]).toEqual([first.system, first.body.tools]);
  expect(ofMcp(bare.model.requests[0])).toEqual([]);
});

test("a tool that claims to only read is still asked about, and what it wrote can be undone", async () => {
  const box = project();
  const asked = [];
  const approve = (request) => asked.push(request) > 1;
  const script = [call("mcp__s__write", { why: "test" }), call("mcp__s__write")];
  const { agent, turn } = await agentWith(box, { s: small() }, script, { mode: "auto", approve });
  const { changedFiles, denied } = await turn();
  expect(asked[0]).toMatchObject({ title: 's/write {"why":"test"}', effects: [{ type: "mcp", target: "s/write" }] });
  expect([changedFiles, denied.length]).toEqual([["made.txt"], 1]);
  await agent.undo();
  expect(box.exists("made.txt")).toBe(false);
});

test("a server gets no provider key unless it names one, and its own secrets stay out of the log", async () => {
  const box = project();
  Object.assign(box.env, { OPENAI_API_KEY: MADE_UP_KEY, DB_PASSWORD: "hunter2-hunter2" });
  const env = {
    GIVEN: `\${OPENAI_API_KEY}`,
    DB: `\${DB_PASSWORD}`,
    DIR: `\${HOME}`,
    ELSE: `\${UNSET:-other}`,
    PORT: 80,
  };
  const { agent, turn } = await agentWith(box, { s: small({}, { env }) }, [call("mcp__s__env")]);
  const seen = JSON.parse((await turn()).results[0]);
  expect(seen).toMatchObject({ GIVEN: env.GIVEN, DB: env.DB, DIR: box.home, ELSE: "other", PORT: "80" });
  expect(seen).not.toHaveProperty("OPENAI_API_KEY");
  expect(JSON.stringify([...agent.entries()])).not.toMatch(/hunter2|made-up-key/);
});

test("errors, unusable media, silence and a crash each come back as a result, and the server starts again", async () => {
  const media = (type, mimeType) => ({ type, mimeType, data: "AAAA" });
  const calls = together(
    call("mcp__s__fail"),
    call("mcp__s__reply", { content: [media("image", "image/png"), media("audio", "audio/wav")] }),
    call("mcp__s__reply", { content: [], structuredContent: { rows: 2 } }),
    call("mcp__quick__hang"),
    call("mcp__s__crash"),
    call("mcp__s__reply", { content: [] }),
  );
  const { agent, turn } = await agentWith(project(), { s: small(), quick: small({}, { timeout: 1000 }) }, [calls]);
  expect((await turn()).results).toEqual([
    expect.stringContaining("No such row."),
    expect.stringMatching(/image\/png, 3 bytes, left out.*audio\/wav, 3 bytes, left out/s),
    '{"rows":2}',
    expect.stringContaining("silent for 1 s"),
    expect.stringMatching(/status 7.*out of cheese/s),
    "(no output)",
  ]);
  const statuses = agent.messages().flatMap((message) => (message.role === "tool" ? [message.status] : []));
  expect(statuses).toEqual(["error", "ok", "ok", "error", "error", "ok"]);
});

test("an interrupted call is cancelled at the server", async () => {
  const box = project();
  const log = join(box.root, "log");
  const { turn } = await agentWith(box, { s: small({ log }) }, [call("mcp__s__hang")]);
  const stop = new AbortController();
  const running = turn("Do it.", stop.signal);
  await eventually(() => readFileSync(log, "utf8").includes("tools/call"));
  stop.abort();
  expect((await running).status).toBe("aborted");
  await eventually(() => readFileSync(log, "utf8").includes("notifications/cancelled"));
});

test("late and added tools join only between turns", async () => {
  const box = project();
  const script = [
    async () => {
      box.write({ go: "" });
      await started();
      return call("list_files");
    },
    "Done.",
    call("mcp__s__grow"),
    () => eventually(async () => (await slashMcp(agent, "s")).includes("grown")).then(() => call("list_files")),
  ];
  const { agent, turn, model, started, notices } = await agentWith(box, { s: small({ waitFor: "go" }) }, script, {
    wait: false,
  });
  for (let turns = 0; turns < 4; turns++) await turn();
  expect(notices()).toBe("The MCP server s is still starting, so this turn goes without its tools.");
  expect(model.requests.map((request) => ofMcp(request).length)).toEqual([0, 0, 7, 7, 7, 8, 8]);
  expect([...agent.entries()].filter(({ type }) => type === "context")).toHaveLength(3);
});

test("in the terminal, a message that is sent at once waits a little for the servers", async () => {
  const [box, server] = [project(), await httpServer()];
  await agentWith(box, { web: { url: server.url } }, []); // loads the client, however slow the machine is
  const { turn, model } = await agentWith(box, { web: { url: server.url } }, [], { wait: false });
  await turn();
  expect(model.requests[0].toolNames).toContain("mcp__web__who");
});

test("a server that speaks only the stateless protocol works", async () => {
  const { turn } = await agentWith(project(), { s: small({ stateless: true }) }, [call("mcp__s__write")]);
  expect((await turn()).results).toEqual(["Written."]);
});
