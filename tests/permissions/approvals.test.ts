import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { bash, call, startModel, together } from "../support/model-server.ts";
import { lacksProgram } from "../support/needs.ts";
import { eventually, project, sdk, writeFiles } from "../support/project.ts";
import { splitFlags } from "./judge.ts";

const noSandbox = process.platform === "linux" && lacksProgram("bwrap");
const readFile = (path: string) => call("read_file", { path });
const writeFile = (path: string, content = "new\n") => call("write_file", { path, content });

async function open(p, script, options = {}) {
  const model = await startModel(script);
  const events = [];
  const onEvent = (event) => events.push(event);
  const agent = await (await sdk()).createAgent({ ...model.options, cwd: p.dir, env: p.env, onEvent, ...options });
  onTestFinished(() => agent.close());
  const send = (prompt = "Go.", more = {}) => agent.send(prompt, more).result;
  return { agent, model, events, send, results: () => model.requests.at(-1).results };
}

function storedText(p) {
  const paths = readdirSync(p.home, { recursive: true }).map((name) => join(p.home, name));
  const logs = paths.filter((path) => path.endsWith(".jsonl") && statSync(path).isFile());
  expect(logs).not.toEqual([]);
  return logs.map((path) => readFileSync(path, "utf8")).join("\n");
}

test("with no commands, file tools do not get out of the workspace by .., a link or a sibling with the same prefix", async () => {
  const p = project({ "data/in.txt": "inside", "data2/out.txt": "OUTSIDE" });
  p.sh("ln -s ../data2 data/link && ln -s ../data2/made.txt data/dangling");
  const edit = call("edit_file", { path: "link/out.txt", edits: [{ old_text: "OUTSIDF", new_text: "x" }] });
  const outside = [
    ...["../data2/out.txt", "link/out.txt", p.path("data2/out.txt"), "link/../data2/out.txt"].map(readFile),
    ...[call("search", { pattern: "OUT", path: ".." }), call("list_files", { path: "link" })],
    ...[writeFile("dangling"), writeFile("../new/a"), edit],
  ];
  const { result, results, model } = await p.turn([...outside, readFile("in.txt")], ["-C", "data", "--deny", "bash"]);
  expect(result.denied).toHaveLength(outside.length);
  expect(results.slice(0, -1).filter((text) => !text.includes("outside the workspace"))).toEqual([]);
  expect(results.at(-1)).toContain("inside");
  expect(model.requests.at(-1).raw).not.toContain("OUTSIDE");
  expect([p.exists("data2/made.txt"), p.exists("new")]).toEqual([false, false]);
});

test.skipIf(noSandbox).each(["ask", "plan"])(
  "the flags of what %s mode denied make the same calls run",
  async (mode) => {
    const p = project({ ".env": "A=1\n" });
    const script = [
      writeFile("it's [1].txt"),
      writeFile("../out side/a"),
      readFile(".env"),
      bash("mkdir made && echo \"it's\" > 'made/a b'", { access: "network" }),
      bash("touch ../full", { access: "full" }),
    ];
    const first = await p.turn(script, ["--mode", mode]);
    expect(first.result.denied).toHaveLength(script.length);
    expect(readdirSync(p.dir)).toEqual([".env"]);
    const flags = splitFlags(first.result.denied.map(({ allow }) => allow).join(" "));
    expect(flags).not.toContain("yolo");
    const second = await p.turn(script, ["--mode", mode, ...flags]);
    expect(second.result.denied).toEqual([]);
    expect(["it's [1].txt", "../out side/a", "made/a b", "../full"].filter((name) => !p.exists(name))).toEqual([]);
  },
);

test.each(["--deny", "--allow"])("a malformed %s flag is a usage error", async (flag) => {
  const { code, stderr, model } = await project().turn([], [flag, "bash(rm *"]);
  expect([code, model.requests.length]).toEqual([2, 0]);
  expect(stderr).toContain('"bash(rm *" is not valid');
});

test("a deny rule follows a link's name, and a search leaves out what may not be read", async () => {
  const p = project({ "a.txt": "needle a", "real.txt": "needle b", "deep/.env": "needle c", "x.pem": "needle d" });
  p.sh("ln -s ../real.txt deep/server.pem");
  writeFiles(p.root, { "lib/b.txt": "needle e", "lib/.env": "needle f" });
  const search = (path) => call("search", { pattern: "needle", path });
  const options = { permissions: { deny: ["read(*.pem)"] }, approve: () => true };
  const { send, results } = await open(p, [readFile("deep/server.pem"), search("."), search("../lib")], options);
  await send();
  expect(results()[0]).toContain("read(*.pem) forbids");
  expect(
    results()
      .join()
      .match(/needle \w/g)
      .sort(),
  ).toEqual(["needle a", "needle b", "needle e"]);
});

test.skipIf(noSandbox)("always saves a short rule that holds at once, after a restart, and only here", async () => {
  const p = project({ f: "a\n", g: "b\n" });
  p.sh("git init -q && git add -A");
  const asked = [];
  const approve = (request) => asked.push(request.always) && { decision: "always" };
  const commit = (text) => bash(`git commit --allow-empty -m "$(cat <<'EOF'\n${text} (it's done)\n\nBody\nEOF\n)"`);
  const first = await open(p, [commit("One"), bash("grep a f"), bash("grep b g")], { mode: "ask", approve });
  await first.send();
  await first.agent.close();
  const scope = "in this project";
  expect(asked).toEqual([
    { rules: ["bash(git commit *)"], scope },
    { rules: ["bash(grep *)"], scope },
  ]);
  expect(first.events.filter(({ type }) => type === "approval")).toMatchObject([{ decision: "always" }, {}]);

  const again = await open(p, [commit("Two")], { mode: "ask" });
  expect((await again.send()).denied).toEqual([]);
  expect(p.sh("git log --format=%s")).toBe("Two (it's done)\nOne (it's done)\n");
  expect(readdirSync(p.dir).sort()).toEqual([".git", "f", "g"]);
  const elsewhere = await open(p, [bash("grep a f")], { mode: "ask", cwd: project().dir });
  expect((await elsewhere.send()).denied).toMatchObject([{ allow: "--allow 'bash(grep *)'" }]);
});

test("only a clear yes allows, and the reason for a no reaches the model", async () => {
  const p = project();
  const answers = [
    () => ({ decision: "deny", reason: "Use b.txt" }),
    () => Promise.reject(new Error("no screen")),
    ...[undefined, null, "no", { decision: "maybe" }].map((answer) => () => answer),
  ];
  const script = answers.map((_, index) => writeFile(`${index}.txt`));
  const { send, results } = await open(p, script, { mode: "ask", approve: () => answers.shift()() });
  expect((await send()).denied).toHaveLength(script.length);
  expect(results().slice(0, 2)).toEqual([expect.stringContaining("Use b.txt"), expect.stringContaining("no screen")]);
  expect(readdirSync(p.dir)).toEqual([]);
});

test("questions come one at a time, and an always settles those that wait", async () => {
  const p = project();
  writeFiles(p.root, { "a/1": "", "a/2": "", "b/1": "" });
  const waiting = [];
  const approve = (request) => new Promise((answer) => waiting.push({ request, answer }));
  const { send } = await open(p, [together(...["../a/1", "../a/2", "../b/1"].map(readFile))], { mode: "ask", approve });
  const result = send();
  await eventually(() => waiting.length > 0);
  expect(waiting).toHaveLength(1);
  waiting[0].answer({ decision: "always" });
  await eventually(() => waiting.length > 1);
  waiting[1].answer(true);
  expect((await result).denied).toEqual([]);
  expect(waiting.map(({ request }) => request.effects[0].target)).toEqual([p.path("../a/1"), p.path("../b/1")]);
});

test("an abort withdraws the question, and a late answer does nothing", async () => {
  const p = project();
  const waiting = [];
  const approve = (_, { signal }) => new Promise((answer) => waiting.push({ signal, answer }));
  const { send, events } = await open(p, [writeFile("a"), writeFile("a")], { mode: "ask", approve });
  const stop = new AbortController();
  const result = send("Go.", { signal: stop.signal });
  await eventually(() => waiting.length > 0);
  stop.abort();
  expect([(await result).status, waiting[0].signal.aborted]).toEqual(["aborted", true]);
  waiting[0].answer({ decision: "always" });
  const next = send();
  await eventually(() => waiting.length > 1);
  waiting[1].answer(false);
  await next;
  expect(p.exists("a")).toBe(false);
  expect(events.filter(({ type }) => type === "approval")).toMatchObject([{ decision: "deny" }]);
});

test("in line mode, only a whole answer approves, and other text stays the next prompt", async () => {
  const p = project();
  const model = await startModel([writeFile("a"), writeFile("b"), writeFile("c")]);
  const stdin = "Go.\nY\nn use tabs\nyes and also fix the docs\n";
  const { stdout } = await p.run(["--plain", "--mode", "ask", ...model.args], { stdin });
  expect(stdout).toContain("Always would allow write(./a) in this project.");
  expect(readdirSync(p.dir)).toEqual(["a"]);
  expect(model.requests.at(-1).results[1]).toContain("use tabs");
  expect(model.requests.at(-1).prompts.at(-1)).toBe("yes and also fix the docs");
});

test("the model is told of the mode when it changes and after it has forgotten, with the same tools", async () => {
  const p = project();
  const told = (model) => model.requests.at(-1).raw.match(/(?<=You are now in )\w+/g) ?? [];
  const first = await open(p, []);
  await first.send();
  expect(told(first.model)).toEqual([]);
  await first.agent.configure({ mode: "plan" });
  await first.send();
  await first.send();
  expect(told(first.model)).toEqual(["plan"]);
  expect(first.model.requests[2].body.tools).toEqual(first.model.requests[0].body.tools);
  await first.agent.close();

  const same = await open(p, [], { mode: "plan", session: { resume: "latest" } });
  await same.send();
  expect(told(same.model)).toEqual(["plan"]);
  await same.agent.close();
  const other = await open(p, [], { session: { resume: "latest" } });
  await other.send();
  expect(told(other.model)).toEqual(["plan", "auto"]);

  const script = [{ text: "Long. ".repeat(5000) }, "Short.", "A summary."];
  const compacted = await open(project(), script, { mode: "plan" });
  await compacted.send();
  await compacted.send();
  await compacted.agent.compact();
  await compacted.send();
  expect(compacted.events.some(({ type }) => type === "compaction")).toBe(true);
  expect(told(compacted.model)).toEqual(["plan"]);
});

const KEYS = ["made-up-gemini-key-0123456789", "made-up-moonshot-key-9876543210"];
const DOT_ENV = `GEMINI_API_KEY=${KEYS[0]}\nMOONSHOT_API_KEY=${KEYS[1]}\nPORT=1\n`;

test("no key reaches the model, the log, an event or a question", async () => {
  const p = project({ ".env": DOT_ENV, "notes.txt": `key ${KEYS[0]}\nold\n` });
  const script = [
    bash("env; cat .env", { access: "full" }),
    readFile(".env"),
    call("search", { pattern: "made-up" }),
    call("edit_file", { path: "notes.txt", edits: [{ old_text: "key made-up-x\nold", new_text: "x" }] }),
    call("edit_file", { path: "notes.txt", edits: [{ old_text: "old", new_text: "new" }] }),
    call("fail"),
  ];
  const run = () => Promise.reject(new Error(`Bad key ${KEYS[1]}`));
  const tools = [{ name: "fail", description: "Fails.", parameters: { type: "object" }, run }];
  const asked = [];
  const options = { mode: "ask", tools, env: { ...p.env, COPY: KEYS[0] }, approve: (one) => asked.push(one) > 0 };
  const { send, model, events, results } = await open(p, script, options);
  await send(`My key is ${KEYS[0]}`);
  expect(results()[0]).toContain("GEMINI_API_KEY=[key hidden]");
  expect(JSON.stringify(asked)).toContain("key [key hidden]");
  const everywhere = [...model.requests.map(({ raw }) => raw), storedText(p), JSON.stringify([events, asked])].join();
  expect(KEYS.filter((key) => everywhere.includes(key))).toEqual([]);
});

test("writing the mask back keeps the real keys", async () => {
  const p = project({ ".env": DOT_ENV });
  const edit = (old_text, new_text) => call("edit_file", { path: ".env", edits: [{ old_text, new_text }] });
  const script = [
    readFile(".env"),
    writeFile(".env", "MOONSHOT_API_KEY=[key hidden]\nGEMINI_API_KEY=[key hidden]\nPORT=2\n"),
    edit("GEMINI_API_KEY=[key hidden]\nPORT=2", "GEMINI_API_KEY=[key hidden]\nPORT=3"),
    writeFile(".env", "A=[key hidden]\n"),
    bash("echo 'GEMINI_API_KEY=[key hidden]' > .env"),
    writeFile("copy.txt", "GEMINI_API_KEY=[key hidden]\n"),
  ];
  const { send, results } = await open(p, script, { mode: "yolo" });
  await send();
  expect(p.read(".env")).toBe(`MOONSHOT_API_KEY=${KEYS[1]}\nGEMINI_API_KEY=${KEYS[0]}\nPORT=3\n`);
  expect(results().slice(3, 5)).toEqual([expect.stringContaining("Not run"), expect.stringContaining("Not run")]);
  expect(p.read("copy.txt")).not.toContain("made-up");
});
