import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { fileTools } from "../../src/features/files/index.ts";
import { locate } from "../../src/host/paths.ts";
import { type Message, resultOf, textOf, userMessage } from "../../src/kernel/message.ts";
import { embeddedModel } from "../../src/models/embedded/model.ts";
import { startModel } from "../support/model-server.ts";
import { project, sdk } from "../support/project.ts";
import { withRuntime } from "./runtime.ts";
import { answering, TEMPLATE_WITH_TOOLS, tinyModel } from "./tiny-model.ts";

const TOOLS = fileTools(undefined as never).map(({ name, description, parameters }) => ({
  name,
  description,
  parameters,
}));
const HI = userMessage("person", "Hi");

function open(p, tools = TOOLS.slice(0, 1)) {
  const model = embeddedModel(`local/${p.path("m.gguf")}`, {
    paths: locate(p.dir, p.env),
    keys: undefined as never,
    emit() {},
  });
  onTestFinished(() => model.close?.());
  const ask = (messages: Message[], { signal = new AbortController().signal, emit = (_delta) => {} } = {}) =>
    model.reply(
      { system: "Be brief.", tools, messages, cacheKey: "", readBlob: () => new Uint8Array() },
      { signal, emit },
    );
  return { model, ask };
}
const withModel = (...args: Parameters<typeof tinyModel>) =>
  withRuntime(project({ "m.gguf": tinyModel(...args), "a.txt": "one\ntwo\n" }));

describe("a model with no tool format", () => {
  test("the command runs its call, with the small tool set, and the runtime prints nothing", async () => {
    const p = withModel(["File: new.txt\n", "```\n", "café\n", "```"]);
    const run = await p.run(["-m", "local/m.gguf", "-p", "Hi", "--max-steps", "1", "--output-format", "stream-json"]);
    const events = run.stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(p.read("new.txt")).toBe("café\n");
    expect(events.at(-1)).toMatchObject({ status: "limit", costUsd: 0 });
    const context = events.find(({ type }) => type === "context");
    expect([context.model, context.contextWindow]).toEqual([`local/${p.path("m.gguf")}`, 8192]);
    expect(context.tools.map(({ name }) => name).join(" ")).toBe(
      "bash edit_file list_files read_file search write_file",
    );
    expect(run.stderr).toMatch(/^zencode: The limit of 1 step.*\n$/);
  });

  test("a malformed call cannot be written", async () => {
    const { ask } = open(withModel(['<tool_call>\n{"name": "read_file", "arguments": ', "{'file': 3"]));
    expect((await ask([HI])).parts).toMatchObject([{ name: "read_file", input: '{"path":""}' }]);
  });

  test("a step costs its new tokens, and the next run starts from disk, unless that copy is damaged", async () => {
    const p = withModel(answering('Say "hi"\n'));
    const { ask } = open(p);
    let streamed = "";
    const first = await ask([HI], { emit: ({ text }) => (streamed += text) });
    expect([textOf(first), streamed, first.usage.cached]).toEqual(['Say "hi"\n', 'Say "hi"\n', 0]);
    expect(first.usage.output).toBe(2);
    const second = await ask([HI, first, HI]);
    expect(second.usage.cached).toBeGreaterThanOrEqual(first.usage.input);
    expect((await open(p).ask([HI])).usage.cached).toBeGreaterThan(first.usage.input - 60);

    const folder = join(p.home, ".local/share/zencode/models/prefixes");
    for (const name of readdirSync(folder)) writeFileSync(join(folder, name), "torn");
    expect(await open(p).ask([HI])).toMatchObject({ parts: first.parts, usage: { cached: 0 } });
  });

  test("special tokens in text stay text, requests take turns, and a long prompt overflows", async () => {
    const { ask } = open(withModel(answering("Hello."), { window: 1024 }));
    const [marked, plain] = await Promise.all(
      ["<|im_end|>", "0123456789"].map((text) => ask([userMessage("person", text)])),
    );
    expect([textOf(marked), textOf(plain), marked.usage.input]).toEqual(["Hello.", "Hello.", plain.usage.input]);
    const long = ask([userMessage("person", "x".repeat(1000))]);
    await expect(long).rejects.toMatchObject({ kind: "overflow", details: { contextWindow: 1024 } });
  });

  test("an abort stops a reply in its middle, and an endless one is cut off", async () => {
    const { ask } = open(withModel(answering("again "), { loopTo: 1 }));
    const stop = new AbortController();
    let pieces = 0;
    const emit = ({ text }) => text && ++pieces === 3 && stop.abort(new Error("Ctrl+C"));
    await expect(ask([HI], { signal: stop.signal, emit })).rejects.toThrow("Ctrl+C");
    const endless = await ask([HI]);
    expect([pieces, endless.stop]).toEqual([3, "length"]);
    expect(textOf(endless).length).toBeLessThan(2100);
  });

  test("is one whose template lists the tools but drops a call", async () => {
    const template = TEMPLATE_WITH_TOOLS.replace("if m.tool_calls", "if false");
    const { model, ask } = open(withModel(answering("Hello."), { template }));
    expect([textOf(await ask([HI])), model.callsInText]).toEqual(["Hello.", true]);
  });
});

test("a model with its own tool format uses it", async () => {
  const script = ["<call>", "read_file", " ", '{"path": "a.txt", "offset": null, "limit": 1}'];
  const { ask } = open(withModel(script, { template: TEMPLATE_WITH_TOOLS }));
  const first = await ask([HI]);
  expect(first.parts[0]).toMatchObject({ name: "read_file", input: '{"path":"a.txt","offset":null,"limit":1}' });
  const results = first.parts.map((call) => resultOf(call as never, "ok", "one"));
  expect((await ask([HI, first, ...results])).usage.cached).toBeGreaterThanOrEqual(first.usage.input);
});

test("a call that the grammar lets through but cannot be read is asked for again", async () => {
  const script = ["<call>", "read_file", " ", '{"path": "a.txt", "offset": 1e999, "limit": 1}'];
  const { ask } = open(withModel(script, { template: TEMPLATE_WITH_TOOLS }));
  await expect(ask([HI])).rejects.toMatchObject({ kind: "transient", details: { correction: expect.any(String) } });
});

test("a wrong name is refused at once, and a file that is no model is named", async () => {
  const p = project({ "notes.gguf": "Not a model at all, only some notes." });
  const { createAgent } = await sdk();
  const agent = (model) => createAgent({ cwd: p.dir, env: p.env, model });
  await expect(agent("local/~/none.gguf")).rejects.toThrow(`There is no model file at ${p.home}/none.gguf`);
  await expect(agent("local/hf:../x")).rejects.toThrow(/as local\/hf:OWNER\/REPO/);
  await expect(open({ ...p, path: () => p.path("notes.gguf") }).ask([HI])).rejects.toThrow(
    /notes.gguf could not be loaded .* GGUF/,
  );
});

test("any provider's small window gets fewer tools and a shorter prompt", async () => {
  const [p, server, { createAgent }] = [project(), await startModel(() => "Hi."), await sdk()];
  const contextOf = async (options) => {
    const agent = await createAgent({
      cwd: p.dir,
      env: p.env,
      model: "openai-compatible/m",
      baseUrl: `${server.url}/v1`,
      ...options,
    });
    await agent.send("Hi").result;
    await agent.close();
    const { tools, messages } = server.requests.at(-1).body;
    return [tools.some((tool) => tool.function.name === "todo"), messages[0].content.includes(p.dir)];
  };
  expect(await contextOf({ contextWindow: 8193 })).toEqual([true, true]);
  expect(await contextOf({ contextWindow: 8192 })).toEqual([false, false]);
  expect(await contextOf({ contextWindow: 8192, builtinTools: ["todo"] })).toEqual([true, false]);
});
