import { describe, expect, onTestFinished, test } from "vitest";
import { call, startModel, together } from "../support/model-server.ts";
import { lacksProgram } from "../support/needs.ts";
import { project, sdk } from "../support/project.ts";

const write = (path, content) => call("write_file", { path, content });

test("one session passes through all twelve ordered pairs of protocols, and each request extends its last", async () => {
  const [c, g, a, r] = ["moonshot", "google", "anthropic", "openai"] as const;
  const route = [c, g, c, a, c, r, g, a, g, r, a, r, c];
  expect(new Set(route.slice(1).map((vendor, at) => `${route[at]} ${vendor}`)).size).toBe(12);

  const { dir, env } = project({ "a.txt": "alpha" });
  const model = await startModel(({ index, protocol }) => {
    const reasoning = `Thought ${index}.`;
    if (index % 2 === 1) return { reasoning, text: `Answer ${index}.` };
    // Kimi's ids repeat, and have characters that Anthropic refuses.
    const id = (at) => (protocol === "chat" ? `functions.read_file:${at}` : undefined);
    return {
      reasoning,
      calls: ["a.txt", "missing"].map((path, at) => ({ name: "read_file", args: { path }, id: id(at) })),
    };
  });
  const agent = await (await sdk()).createAgent({ cwd: dir, env, ...model.as(c).options });
  onTestFinished(() => agent.close());
  for (const [turn, vendor] of route.entries()) {
    await agent.configure(model.as(vendor).options);
    expect(await agent.send(`Turn ${turn}.`).result).toMatchObject({ status: "done", text: `Answer ${turn * 2 + 1}.` });
  }

  expect(model.refused).toEqual([]);
  for (const { index, protocol, history, results, raw } of model.requests) {
    const earlier = model.requests.slice(0, index).filter((request) => request.protocol === protocol);
    const before = JSON.stringify(earlier.at(-1)?.history ?? []).slice(0, -1);
    expect(JSON.stringify(history).slice(0, before.length)).toBe(before);
    expect(results).toHaveLength(Math.ceil(index / 2) * 2);
    // A model gets back all of its own reasoning and no other's. Gemini's is in its signatures.
    const own = protocol === "gemini" ? [] : earlier.map((request) => `Thought ${request.index}.`);
    expect(raw.match(/Thought \d+\./g) ?? []).toEqual(own);
  }
});

describe.each(["google", "moonshot"] as const)("the command, with %s", (vendor) => {
  const SOLUTIONS = {
    "brute_force.py":
      "def two_sum(xs, t):\n    return next([i, j] for j in range(len(xs)) for i in range(j) if xs[i] + xs[j] == t)\n",
    "hash_map.py":
      "def two_sum(xs, t):\n    seen = {}\n    for i, x in enumerate(xs):\n        if t - x in seen:\n            return [seen[t - x], i]\n        seen[x] = i\n",
    "two_pointers.py":
      "def two_sum(xs, t):\n    at = sorted(range(len(xs)), key=xs.__getitem__)\n    while (s := xs[at[0]] + xs[at[-1]]) != t:\n        at.pop(0 if s < t else -1)\n    return sorted([at[0], at[-1]])\n",
  };

  test.skipIf(lacksProgram("python3"))("writes three solutions to two-sum that run", async () => {
    const work = project();
    const writes = together(...Object.entries(SOLUTIONS).map(([path, content]) => write(path, content)));
    const model = await startModel([
      { reasoning: "Three ways.", ...writes },
      call("list_files"),
      "All three are written.",
    ]);
    const { args, env } = model.as(vendor);
    const run = await work.run(["-p", "Create three Python files that solve two-sum in different ways", ...args], {
      env,
    });
    expect(run).toMatchObject({ code: 0, stdout: "All three are written.\n" });
    expect(model.refused).toEqual([]);
    for (const name of Object.keys(SOLUTIONS)) {
      expect(work.sh(`python3 -Bc 'from ${name.slice(0, -3)} import *; print(two_sum([11, 2, 15, 7], 9))'`)).toBe(
        "[1, 3]\n",
      );
    }
  });

  test("holds a conversation of two turns in Chinese", async () => {
    const work = project();
    const model = await startModel([
      write("问候.txt", "你好，小明"),
      "已经写好了。",
      ({ prompts }) => `你说过：${prompts[0]}`,
    ]);
    const { args, env } = model.as(vendor);
    const run = await work.run(["--plain", ...args], { env, stdin: "我叫小明，请写一句问候。\n我刚才说了什么？\n" });
    expect(run).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/已经写好了。.*你说过：我叫小明，请写一句问候。/s),
    });
    expect(work.read("问候.txt")).toBe("你好，小明");
    expect(model.requests[2].raw).toContain("已经写好了。");
  });
});

test("a signature survives a resume, and another model gets Google's placeholder", async () => {
  const work = project({ "a.txt": "alpha" });
  const model = await startModel([call("read_file", { path: "a.txt" })]);
  for (const [id, ...more] of [
    ["gemini-3.1-flash-lite"],
    ["gemini-3.1-flash-lite", "-c"],
    ["gemini-3.8-flash", "-c"],
  ]) {
    const { args, env } = model.as("google", `google/${id}`);
    expect((await work.run(["-p", "Go.", ...args, ...more], { env })).code).toBe(0);
  }
  const [live, resumed, switched] = model.requests.slice(1).map(({ history }) => history[1].parts[0].thoughtSignature);
  expect([live, resumed, switched]).toEqual([
    expect.stringMatching(/^[\da-f]{24}$/),
    live,
    "skip_thought_signature_validator",
  ]);
});

test("a call printed as text runs under the usual permissions, and a quoted one does not run", async () => {
  const work = project();
  const printed = (path) => `<function=write_file><parameter=content>hi</parameter><parameter=path>${path}`;
  const quoted = `Like this:\n\`\`\`\n${printed("quoted")}\n\`\`\``;
  const { result } = await work.turn([printed("allowed"), printed("../outside"), quoted]);
  expect(result).toMatchObject({ status: "done", text: quoted });
  expect(result.denied).toHaveLength(1);
  expect([work.read("allowed"), work.exists("../outside"), work.exists("quoted")]).toEqual(["hi", false, false]);
});

test.each(["anthropic", "openai"] as const)(
  "the command retries a cut stream from %s, then runs a tool",
  async (vendor) => {
    const work = project();
    const cut = { raw: (response) => response.writeHead(200).write(": ping\n\n", () => response.destroy()) };
    const model = await startModel([cut, { reasoning: "Hm.", ...write("a.txt", "alpha") }, "Written."]);
    const { args, env } = model.as(vendor);
    expect(await work.run(["-p", "Write it.", ...args], { env })).toMatchObject({ code: 0, stdout: "Written.\n" });
    expect(work.read("a.txt")).toBe("alpha");
  },
);
