import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openSession, readSession, Session } from "../../src/kernel/session/session.ts";
import { bash, call, startModel, together } from "../support/model-server.ts";
import { IS_BINARY } from "../support/needs.ts";
import { eventually, project, sdk } from "../support/project.ts";
import { agentWith, expectValid, linesOf, logOf, logsOf, placeOf, QUIET, sessionsDir } from "./support.ts";

const listed = async (p) => (await sdk()).listSessions({ cwd: p.dir, env: p.env });

async function finished(prompt = "First.", p = project()) {
  const setup = await agentWith([call("dump", { tag: 1 }), "One."], {}, p);
  await setup.agent.send(prompt).result;
  await setup.agent.close();
  const id = setup.agent.sessionId;
  return { ...setup, id, log: logOf(p, id), resume: (more = {}) => setup.open({ session: { resume: id, ...more } }) };
}

test("after SIGKILL during a command, resume names the call, reruns nothing and extends the same request", async () => {
  const p = project();
  const model = await startModel([together(bash("echo ran >> marks; sleep 30"), bash("touch never"))]);
  const first = p.start(["-p", "Wait.", "--mode", "yolo", ...model.args]);
  await eventually(() => p.exists("marks") && p.read("marks"));

  const second = await p.turn([], ["-c"]);
  expect(second.stderr).toContain(`in use by another ZenCode (process ${first.child.pid})`);
  first.child.kill("SIGKILL");
  await first.done;

  const resumed = await p.turn(["Back."], ["-c", "--mode", "yolo"]);
  expect(resumed.code).toBe(0);
  expect(resumed.stderr).toMatch(/outcome is unknown.*sleep 30/);
  expect(resumed.results).toEqual([expect.stringContaining("effects are unknown"), expect.stringContaining("Not run")]);
  expect([p.read("marks"), p.exists("never")]).toEqual(["ran\n", false]);
  const [before, after] = [model.requests[0].body, resumed.model.requests[0].body];
  expect(JSON.stringify(after.tools)).toBe(JSON.stringify(before.tools));
  expect(JSON.stringify(after.messages).startsWith(JSON.stringify(before.messages).slice(0, -1))).toBe(true);

  const listing = await p.run(["sessions"]);
  expect(listing.stdout).toMatch(
    new RegExp(`^${resumed.result.sessionId}  [\\d-]{10} \\d\\d:\\d\\d  2 turns +Wait\\.\\n$`),
  );
});

test("a session goes on with the window and the thinking level that it was given, until others are", async () => {
  const [p, model] = [project(), await startModel([])];
  const first = [...model.args, "--context-window=50000", "--thinking=high"];
  for (const args of [first, ["-c"], ["-c", "--context-window=60000", "--thinking=low"], ["-c"]]) {
    expect((await p.run(["-p", "Go.", ...args])).code).toBe(0);
  }
  const contexts = [...readSession(placeOf(p)).entries()].filter(({ type }) => type === "context");
  expect(contexts).toMatchObject([
    { turn: 1, contextWindow: 50_000 },
    { turn: 3, contextWindow: 60_000 },
  ]);
  expect(model.requests.map(({ body }) => body.reasoning_effort)).toEqual(["high", "high", "low", "low"]);
});

test("a resumed request repeats the last one byte for byte, even when the instructions have changed", async () => {
  const { model, open, id } = await finished("Emoji 😀, half of one \ud83d, \u2028 and 你好.");
  await (await open({ session: { resume: id.slice(0, 4).toUpperCase() }, instructions: "New." })).send("Next.").result;
  const [before, after] = model.requests.slice(-2).map(({ body }) => JSON.stringify(body.messages));
  expect(after.startsWith(before.slice(0, -1))).toBe(true);
});

test("a session has no file until its first turn, and then a private one", async () => {
  const { agent, p } = await agentWith([]);
  expect(existsSync(sessionsDir(p))).toBe(false);
  await agent.send("Hello.").result;
  const modes = [logOf(p, agent.sessionId), sessionsDir(p), placeOf(p).dataDir].map(
    (path) => statSync(path).mode & 0o777,
  );
  expect(modes).toEqual([0o600, 0o700, 0o700]);
});

test("a wrong choice of session says what is wrong", async () => {
  const { p, id, open } = await finished();
  mkdirSync(p.path("other"));
  const failure = (resume, cwd = p.dir) => expect(open({ session: { resume }, cwd })).rejects;
  await failure("latest", p.path("other")).toThrow(/no session in .*other yet/);
  await failure(id, p.path("other")).toThrow(`belongs to ${p.dir}:`);
  await failure(`../sessions/${id}`).toMatchObject({ code: "ZENCODE_CONFIG" });
  await failure(" ").toThrow("empty");
  writeFileSync(logOf(p, `${id.slice(0, 6)}00000`), "");
  await failure(id.slice(0, 6)).toThrow("more than one session");
});

test("a fork goes on in a copy, also while the original is open, and shares its saved output", async () => {
  const { p, id, log, resume, model } = await finished();
  await resume();
  const original = readFileSync(log);
  const fork = await resume({ fork: true });
  await fork.send("In the fork.").result;
  expect(model.requests.at(-1).prompts).toEqual(["First.", "In the fork."]);
  expect(readFileSync(log)).toEqual(original);
  expect(linesOf(logOf(p, fork.sessionId))[0]).toMatchObject({ format: 1, id: fork.sessionId, forkOf: id });
  expect((await listed(p)).map(({ id, turns }) => [id, turns])).toEqual([
    [fork.sessionId, 2],
    [id, 1],
  ]);

  const second = await openSession(placeOf(p), { resume: fork.sessionId, fork: true }, QUIET);
  second.close();
  expect(second.sharedDir).toBe(readSession(placeOf(p), id).dir);
});

const DIE_WHILE_COPYING = `
  const fs = require("node:fs");
  const write = fs.writeFileSync;
  fs.writeFileSync = (file, data, options) => {
    if (!data.includes("from_a_later_release")) return write(file, data, options);
    write(file, data.slice(0, data.length / 2), options);
    process.kill(process.pid, "SIGKILL");
  };
  require("node:module").syncBuiltinESMExports();`;

test.skipIf(IS_BINARY)("a fork that is killed while it copies leaves no short session", async () => {
  const { p, id, log } = await finished();
  const padding = `${JSON.stringify({ type: "from_a_later_release", text: "x".repeat(1e5) })}\n`;
  appendFileSync(log, padding.repeat(30));
  p.write({ "die.cjs": DIE_WHILE_COPYING });
  const run = await p.turn([], ["--fork"], { env: { NODE_OPTIONS: "--require ./die.cjs" } });
  expect([run.signal, await listed(p)]).toMatchObject(["SIGKILL", [{ id }]]);
});

test("only a turn makes a session the latest, and a subagent's session is never listed", async () => {
  const older = await finished("Older.");
  const { p, id } = await finished("Newer.", older.p);
  const session = await openSession(placeOf(p), { resume: older.id }, QUIET);
  session.append({ type: "undo", direction: "undo", target: 1, changes: [] });
  session.append({
    type: "partial",
    text: '\n{"type":"turn_end","turn":9,"at":"2999-01-01T00:00:00.000Z"'.repeat(999),
  });
  session.close();
  const child = new Session(placeOf(p), "subagents", QUIET);
  child.append({ type: "turn_start", title: "Child." });
  child.close();
  expect((await listed(p)).map(({ title, turns }) => [title, turns])).toEqual([
    ["Newer.", 1],
    ["Older.", 1],
  ]);
  expect(readSession(placeOf(p)).id).toBe(id);
  expect(readSession(placeOf(p), child.id).turn()).toBe(1);
});

test.each([
  ["a line that is not JSON", (lines) => lines.with(3, lines[3].slice(9)), /Line 4 of .* not valid JSON/],
  ["a missing result", (lines) => lines.filter((line) => !line.includes('"role":"tool"')), /result .* is missing/],
  ["a message of the wrong shape", (lines) => lines.with(2, '{"type":"message","message":{}}'), /Line 3 .* whole/],
  ["no header", () => ["notes"], /Line 1 of/],
  ["a newer format", (lines) => lines.with(0, lines[0].replace('"format":1', '"format":2')), /newer .* format 2/],
  ["an unknown required entry", (lines) => lines.toSpliced(2, 0, '{"type":"x","required":true}'), /newer .* "x"/],
])("a log with %s is refused and left as it was", async (_, spoil, cause) => {
  const { log, open } = await finished();
  const spoiled = spoil(readFileSync(log, "utf8").split("\n")).join("\n");
  writeFileSync(log, spoiled);
  for (const _again of [1, 2]) await expect(open({ session: { resume: "latest" } })).rejects.toThrow(cause);
  expect(readFileSync(log, "utf8")).toBe(spoiled);
});

test("a fork of a damaged log goes on from before the damage", async () => {
  const { log, resume, of } = await finished();
  appendFileSync(log, 'garbage\n{"type":"turn_start","turn":2,"title":"Lost."}\n');
  const fork = await resume({ fork: true });
  expect(of("notice").at(-1).text).toMatch(/is damaged.*only what came before it/);
  expect(fork.turns().map(({ title }) => title)).toEqual(["First."]);
});

test("a log that an editor has saved, with unknown entries and fields in it, opens the same", async () => {
  const { log, resume, agent, p, id } = await finished();
  const lines = linesOf(log).map((entry) => JSON.stringify({ ...entry, later: 1 }));
  writeFileSync(log, `\ufeff${lines.toSpliced(2, 0, '{"type":"constructor"}', "").join("\r\n")}`);
  const resumed = await resume();
  expect(resumed.messages()).toEqual(agent.messages());
  await resumed.send("More.").result;
  expect(readSession(placeOf(p), id).messages()).toEqual(resumed.messages());
});

test("reading a session takes no lock, mends nothing and cannot write", async () => {
  const { p, id, log, resume } = await finished();
  await resume();
  appendFileSync(log, '{"type":"mess');
  const bytes = readFileSync(log);
  const session = readSession(placeOf(p), id);
  expect(session.messages()).toHaveLength(4);
  expect(() => session.append({ type: "intent", callId: "a" })).toThrow("closed");
  expect(readFileSync(log)).toEqual(bytes);
});

test("a blob is stored once, and only a hash names one", async () => {
  const p = project();
  const [one, two] = [await openSession(placeOf(p), {}, QUIET), await openSession(placeOf(p), {}, QUIET)];
  const hash = one.putBlob(Buffer.from("image"));
  expect(two.putBlob(Buffer.from("image"))).toBe(hash);
  expect(readdirSync(join(placeOf(p).projectDir, "blobs"))).toEqual([hash]);
  expect(Buffer.from(two.readBlob(hash)).toString()).toBe("image");
  expect(() => one.readBlob("../x")).toThrow("not the name");
});

test("when the disk fills in the middle of a result, the turn fails with the cause and the session goes on", async () => {
  const p = project({ "big.txt": "a line of text\n".repeat(1900) });
  const model = await startModel([call("read_file", { path: "big.txt" }), "Fine."]);
  // The limit is in blocks of 1,024 bytes. A write past it is cut short and then fails, as on a full disk.
  const under = ["bash", "-c", 'trap "" XFSZ; ulimit -f 24; exec "$@"', "bash"];
  const run = await p.run(["--plain", ...model.args], { under, stdin: "Read it.\nAgain.\n" });
  expect(run.stdout + run.stderr).toMatch(/could not be saved.*EFBIG/);
  expect(run.stdout).toContain("Fine.");
  expect(linesOf(join(sessionsDir(p), logsOf(p)[0])).at(-1).result.status).toBe("done");
  expectValid(readSession(placeOf(p)).messages());
});

test("rewinding gives back the history from before a turn, across a compaction and a resume", async () => {
  const { agent, open, model } = await agentWith(({ index }) => `Answer ${index}.`);
  await agent.send("One.").result;
  const afterOne = structuredClone(agent.messages());
  await agent.send("Two.").result;
  await agent.compact();
  const compacted = structuredClone(agent.messages());
  await agent.send("Three.").result;
  await agent.rewind({ turn: 3, restore: "conversation" });
  expect(agent.messages()).toEqual(compacted);
  await agent.rewind({ turn: 2, restore: "conversation" });
  expect(agent.messages()).toEqual(afterOne);
  await expect(agent.rewind({ turn: 3, restore: "conversation" })).rejects.toThrow("no turn 3");
  await agent.send("Four.").result;
  await agent.close();
  await (await open({ session: { resume: "latest" } })).send("Five.").result;
  expect(model.requests.at(-1).prompts).toEqual(["One.", "Four.", "Five."]);
});
