import { existsSync, readFileSync, statSync } from "node:fs";
import { expect, test } from "vitest";
import { bash, call, startModel, together } from "../support/model-server.ts";
import { project, sdk } from "../support/project.ts";

const YOLO = ["--mode", "yolo"];
const savedPath = (result) => / in (\/.+\.txt)\]/.exec(result)[1];

test("output is in order, and the exit status is always there", async () => {
  const { results } = await project().turn(
    [
      together(
        bash("echo 1; echo 2 >&2; echo 3 >/dev/stdout; echo 4 >/dev/stderr"),
        bash("exit 3"),
        bash("kill -KILL $$"),
        bash("printf '\\344\\275'; sleep 0.05; printf '\\240\\033[31m好\\033[0m'"),
        call("bash", { cmd: "echo spelt", timeout: 5000, access: "none" }),
        call("bash", { command: "pwd", workdir: "/usr" }),
      ),
    ],
    YOLO,
  );
  expect(results).toEqual([
    "1\n2\n3\n4\n[exit status 0]",
    "[exit status 3]",
    expect.stringContaining("[exit status 137 (SIGKILL)]"),
    "你好\n[exit status 0]",
    "spelt\n[exit status 0]",
    "/usr\n[exit status 0]",
  ]);
});

test("nothing waits for a terminal, a pager or an editor", async () => {
  const work = project();
  work.sh("git init -q && git commit -q --allow-empty -m first && git config core.pager 'sleep 600'");
  const { results } = await work.turn(
    [together(bash("cat; read x </dev/tty"), bash("git -p log --format=%s"), bash("git commit --allow-empty"))],
    YOLO,
    { env: { PAGER: "sleep 600", EDITOR: "sleep 600", GIT_EDITOR: "sleep 600" } },
  );
  expect(results[0]).toMatch(/\/dev\/tty.*\n\[exit status 1\]/);
  expect(results[1]).toBe("first\n[exit status 0]");
  expect(results[2]).toContain("empty commit message");
});

test("a command that cannot be run gets a reason", async () => {
  const { results } = await project().turn(
    [bash(" "), bash("echo \0"), bash(`: ${"x".repeat(140_000)}`), bash("-x"), bash('rmdir "$PWD"'), bash("true")],
    [...YOLO, "--context-window", "1000000"],
  );
  const reasons = [/empty/, /NUL/, /128 kB/, /-x: command not found/, /status 0/, /could not be started in .*work/];
  expect(results).toEqual(reasons.map((reason) => expect.stringMatching(reason)));
});

test("no provider key reaches a command, a result, live output or a saved file", async () => {
  const key = "sk-synthetic-0123456789";
  const work = project({ key });
  const model = await startModel([
    bash("env | grep -c 'sk-[s]ynthetic'; head -c 9 key; sleep 0.2; tail -c +10 key; echo; seq 20000"),
  ]);
  const events = [];
  const { createAgent } = await sdk();
  const env = { ...work.env, COPY: `Bearer ${key}` };
  const onEvent = (event) => events.push(event);
  const agent = await createAgent({ ...model.options, apiKey: key, cwd: work.dir, env, mode: "yolo", onEvent });
  await agent.send("Go.").result;
  await agent.close();
  const [result] = model.requests[1].results;
  const live = events.filter(({ type }) => type === "call_output").map(({ text }) => text);
  expect(result).toMatch(/^0\n\[key hidden\]\n1\n/);
  expect(live.join("")).toMatch(/20000\n$/);
  expect(live.join("")).not.toContain("sk-");
  expect(readFileSync(savedPath(result), "utf8")).toMatch(/^0\n\[key hidden\]\n1\n/);
});

test("long output is cut once to fit a small window, and the rest is in a private file", async () => {
  const work = project();
  const script = [
    bash("seq 5000; exit 4"),
    ({ results }) => call("read_file", { path: savedPath(results[0]), offset: 2500, limit: 1 }),
  ];
  const { results } = await work.turn(script, [...YOLO, "--context-window", "8192"]);
  expect(results[0].length).toBeLessThanOrEqual(4096);
  expect(results[0]).toMatch(/^1\n2\n[\d\n]+\[\d+ characters cut[^\]]+\][\d\n]+5000\n\[exit status 4\]$/);
  expect(readFileSync(savedPath(results[0]), "utf8")).toBe(work.sh("seq 5000"));
  expect(statSync(savedPath(results[0])).mode & 0o777).toBe(0o600);
  expect(results[1]).toContain("2500");
});

test("a flood far larger than the heap fills only a capped file", async () => {
  const env = { NODE_OPTIONS: "--max-old-space-size=64" };
  const { results } = await project().turn([bash("head -c 300000000 /dev/zero; echo end")], YOLO, { env });
  expect(results[0]).toMatch(/^␀\n\[\d{9} characters cut.*first 16 MB.*\]\n␀end\n\[exit status 0\]$/);
  expect(statSync(savedPath(results[0])).size).toBe(16 << 20);
});

test("any tool's long result is cut", async () => {
  const work = project();
  const model = await startModel([call("talk")]);
  const { createAgent, defineTool } = await sdk();
  const text = `start${"🙂".repeat(50_000)}end`;
  const talk = defineTool({ name: "talk", description: "Talks.", parameters: { type: "object" }, run: () => text });
  const agent = await createAgent({ ...model.options, cwd: work.dir, env: work.env, mode: "yolo", tools: [talk] });
  await agent.send("Go.").result;
  await agent.close();
  const [result] = model.requests[1].results;
  expect(result).toMatch(/^start🙂+\n\[.*\]\n🙂+end$/u);
  expect(result.length).toBeLessThanOrEqual(30_000);
  expect(readFileSync(savedPath(result), "utf8")).toBe(text);
});

test("the two specs stay small, and yolo mode never tries the sandbox", async () => {
  const work = project();
  work.writeHome({ "bin/bwrap": "#!/bin/sh\ntouch ~/tried" });
  work.sh("chmod +x ~/bin/bwrap");
  const { model } = await work.turn([bash("true")], YOLO, { env: { PATH: `${work.home}/bin:${work.env.PATH}` } });
  const specs = model.requests[0].body.tools.filter((tool) => ["bash", "job"].includes(tool.function.name));
  expect(specs).toHaveLength(2);
  expect(Buffer.byteLength(JSON.stringify(specs))).toBeLessThanOrEqual(1300);
  expect(existsSync(`${work.home}/tried`)).toBe(false);
});
