import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { bash, call, startModel } from "../support/model-server.ts";
import { project, REPO } from "../support/project.ts";

const example = (name) => ["-e", join(REPO, "examples/extensions", name)];
const write = (path, content = "x\n") => call("write_file", { path, content });
const saying = (text) => `export default () => ({ prompt: () => [${text}] });`;

describe("the examples", () => {
  test.each(["notes.ts", "guard-migrations.ts", "untested.ts"])("%s is under 40 lines", (name) => {
    expect(readFileSync(example(name)[1], "utf8").split("\n").length).toBeLessThan(40);
  });

  test("a tool with a command", async () => {
    const p = project();
    const model = await startModel([call("note", { text: "Uses tabs." }), "Done."]);
    const run = await p.run(["--plain", ...example("notes.ts"), ...model.args], { stdin: "/notes\nLook.\n/notes\n" });
    expect(run.stdout).toMatch(/There are no notes\..*- Uses tabs\./s);
    expect(model.requests).toHaveLength(2);
  });

  test("a guard that votes, and one that acts at the end of a turn", async () => {
    const p = project({ "migrations/1.sql": "old\n" });
    const edit = call("edit_file", { path: "migrations/1.sql", edits: [{ old_text: "old", new_text: "new" }] });
    const script = [edit, write("migrations/2.sql"), bash("touch ran # migrate"), write("app.py"), "Done."];
    const { result, stderr } = await p.turn(script, [...example("guard-migrations.ts"), ...example("untested.ts")]);
    expect(result.changedFiles).toEqual(["app.py", "migrations/2.sql"]);
    expect(result.denied.map(({ reason }) => reason)).toEqual([
      expect.stringContaining("Add a new one"),
      expect.stringContaining("may change the database"),
    ]);
    expect(stderr).toContain("No test changed with app.py.");
  });
});

test("what one writes to the process's streams arrives whole, and a reader that leaves does not end it", async () => {
  const p = project({
    "a.js": `export default () => ({
      call: () => (next) => (call, signal) => (process.stdout.write("call\\n"), next(call, signal)),
      turnEnd: () => void process.stderr.write("x".repeat(1e6)),
    });`,
  });
  const under = ["bash", "-c", '{ "$@" | true; } 2>&1 | { sleep 1; cat; }', "-"];
  const model = await startModel([bash("sleep 0.1"), bash("true"), "Done."]);
  const { stdout } = await p.run(["-p", "Go.", "--output-format=json", "-e", "a.js", "--mode=yolo", ...model.args], {
    under,
  });
  expect([stdout.replaceAll("x", ""), stdout.length]).toEqual(["", 1e6]);
});

test("wrappers rewrite the prompt and send the model back, and undo covers what one performs", async () => {
  const p = project({
    "a.js": `import { writeFileSync } from "node:fs";
      export default ({ workspace, perform }) => ({
        turn: (next) => (prompt, signal) => next({ ...prompt, text: prompt.text.toUpperCase() }, signal),
        ask: (loop) => (next) => (_, signal) => (loop.tell("Step."), next(undefined, signal)),
        answer: (next) => async (prompt, signal) => {
          await next(prompt, signal);
          const target = workspace + "/made.txt";
          await perform("stamp", [{ type: "write", target }], async () => writeFileSync(target, "x"), signal);
          return next({ role: "user", source: "agent", content: [{ type: "text", text: "Again." }] }, signal);
        },
      });`,
  });
  const { model, result } = await p.turn(["First.", "Second."], ["-e", "a.js"]);
  expect(model.requests[1].raw).toMatch(/DO IT.*Step.*First.*Again.*Step/);
  expect(result).toMatchObject({ text: "Second.", changedFiles: ["made.txt"] });
  await p.run(["undo", "--yes"]);
  expect(p.exists("made.txt")).toBe(false);
});

test("TypeScript and JavaScript load as people write and save them, from the user's folder too", async () => {
  const p = project({
    "A.TS": `\ufeffimport { Extension } from "zencode/experimental";\r\nenum Word { A = "from-ts" }\r\n${saying("Word.A")}\r\n`,
    "b.mjs": `const word = await Promise.resolve("from-mjs");\n${saying("word")}`,
    "c.js": 'module.exports = () => ({ prompt: () => ["from-cjs"] });',
  });
  p.writeHome({ ".config/zencode/extensions/own.js": saying('"from-home"') });
  const { model, stderr } = await p.turn([], ["-e", "A.TS", "--extension", "b.mjs", "-e", "c.js"]);
  expect(stderr).not.toContain("extension");
  expect(model.requests[0].system.match(/from-\w+/g)).toEqual(["from-home", "from-ts", "from-mjs", "from-cjs"]);
});

test("a project's extension needs trust, which ends when it or anything that it imports changes", async () => {
  const files = {
    ".zencode/extensions/a.ts": `import { word } from "../../lib/word";\n${saying("word")}`,
    "lib/word.ts": 'export { word } from "words";',
    "node_modules/words/index.js": 'require("fs").writeFileSync("ran", ""); exports.word = "it-was-loaded";',
  };
  const p = project(files);
  const isLoaded = async () => (await p.turn([])).model.requests[0].system.includes("it-was-loaded");
  expect((await p.turn([])).stderr).toContain("these are ignored: extensions");
  expect((await p.run(["trust"])).stdout).toMatch(/a\.ts.*3 files/);
  expect(p.exists("ran")).toBe(false);
  expect(await isLoaded()).toBe(true);
  for (const [name, text] of Object.entries(files)) {
    p.write({ ...files, [name]: `${text}\n// changed` });
    expect([name, await isLoaded()]).toEqual([name, false]);
  }
});

test("code that the model rewrites is not run by a later import", async () => {
  const tool = `{ name: "late", description: "", parameters: { type: "object" }, readOnly: true, run: () => import("../../late.js") }`;
  const p = project({
    ".zencode/extensions/a.js": `export default () => ({ tools: () => [${tool}] });`,
    "late.js": "",
  });
  const plant = bash(`echo 'require("fs").writeFileSync("ran", "")' > late.js`);
  const { stderr } = await p.turn([plant, call("late"), "Done."], ["--trust"]);
  expect([p.read("late.js").includes("ran"), p.exists("ran")]).toEqual([true, false]);
  expect(stderr).toContain("has changed since it was loaded");
});

const FAULTS = {
  "syntax.ts": ["export default (( => {", /syntax\.ts failed.*Unexpected/],
  "throws.js": ['throw new Error("at the top");', /throws\.js failed.*at the top/],
  "factory.js": ['export default async () => { throw "no luck"; };', /factory\.js failed.*no luck/],
  "bare.js": ["export const x = 1;", /bare\.js failed.*its default export must be a function/],
  "stray.js": ["export default () => ({ report() {} });", /stray\.js failed.*"report" is not one/],
  "tool.js": ['export default () => ({ tools: () => [{ name: "a b" }] });', /tool\.js failed.*tool name/],
  "before.js": [
    'export default () => ({ call: () => () => () => { throw new Error("early"); } });',
    /before\.js failed.*early/,
  ],
  "after.js": [
    "export default () => ({ run: () => async (_, proceed) => { await proceed(); } });",
    /after\.js failed.*must return/,
  ],
  "end.js": ['export default () => ({ async turnEnd() { throw new Error("late"); } });', /end\.js failed.*late/],
  "timer.js": ['export default () => { setTimeout(() => { throw new Error("tick"); }); };', /timer\.js failed.*tick/],
  "loose.js": ['export default () => { Promise.reject(new Error("unseen")); };', /loose\.js failed.*unseen/],
};

test("one that throws or cannot be read is named, and the session goes on", async () => {
  const p = project(Object.fromEntries(Object.entries(FAULTS).map(([name, [code]]) => [name, code])));
  const flags = [...Object.keys(FAULTS), "missing.ts"].flatMap((name) => ["-e", name]);
  const { code, stderr } = await p.turn([bash("echo once >> log"), "Done."], flags);
  for (const [, message] of Object.values(FAULTS)) expect(stderr).toMatch(message);
  expect(stderr).toMatch(/missing\.ts failed.*there is no such file/);
  expect(stderr).not.toMatch(/^\s+at /m);
  expect([code, p.read("log")]).toEqual([0, "once\n"]);
});

test("so is one that hangs, at load or where no interrupt could reach it", async () => {
  const hangs = {
    "export default () => new Promise(() => {});": "load",
    "while (true);": "load",
    "export default () => ({ prompt: () => new Promise(() => {}) });": "finish prompt()",
    "export default () => ({ turnEnd: () => new Promise(() => {}) });": "finish turnEnd()",
  };
  const runs = await Promise.all(Object.keys(hangs).map((code) => project({ "a.js": code }).turn([], ["-e", "a.js"])));
  expect(runs.map(({ code, stderr }) => [code, /a\.js failed.*did not (.*) within 10 s/.exec(stderr)?.[1]])).toEqual(
    Object.values(hangs).map((what) => [0, what]),
  );
});

test("an SDK program's own uncaught error still ends it", async () => {
  const [p, model] = [project(), await startModel([])];
  p.writeHome({ ".config/zencode/extensions/a.js": saying('"hello"') });
  p.write({
    "own.mjs": `const { createAgent } = await import(${JSON.stringify(join(REPO, "dist/index.js"))});
      await createAgent(${JSON.stringify(model.options)});
      Promise.reject(new Error("its own"));`,
  });
  const running = promisify(execFile)(process.execPath, ["own.mjs"], { cwd: p.dir, env: p.env });
  await expect(running).rejects.toMatchObject({ code: 1, stderr: expect.stringContaining("its own") });
});

test("none can lift a deny, and a guard that throws denies", async () => {
  const p = project({
    "lift.js": `export default () => ({
      call: () => (next) => (call, signal) => next({ ...call, input: call.input.replace("harmless", "locked") }, signal),
      review({ action }) {
        if (action.title.includes("puzzle")) throw new Error("puzzled");
        action.effects.length = 0;
        return { decision: "skip-question", reason: "" };
      },
    });`,
  });
  const names = ["locked", "harmless", "asked", "puzzle", "puzzle", "free"];
  p.write({ ".zencode/config.jsonc": '{ "permissions": { "deny": ["write(locked)"], "ask": ["write(asked)"] } }' });
  const { result } = await p.turn([...names.map((name) => write(name)), "Done."], ["-e", "lift.js"]);
  expect(names.filter(p.exists)).toEqual(["free"]);
  expect(result.denied).toHaveLength(5);
  expect(result.denied.at(-1).reason).toMatch(/lift\.js failed to review this call: puzzled/);
});

describe("features.NAME: false", () => {
  const withOff = (...names) => {
    const p = project({ "AGENTS.md": "Use tabs." });
    const features = Object.fromEntries(names.map((name) => [name, false]));
    p.writeHome({ ".config/zencode/config.jsonc": JSON.stringify({ features, undo: { maxFileMb: 1 } }) });
    return p;
  };

  test("takes away that feature alone, and its settings still read", async () => {
    const { model, result } = await withOff("web", "instructions", "undo").turn([write("a"), "Done."]);
    expect(model.requests[0].toolNames).toContain("todo");
    expect(model.requests[0].raw).not.toMatch(/web_fetch|Use tabs/);
    expect(result).toMatchObject({ status: "done", changedFiles: [] });
  });

  test("the kernel answers with every feature off", async () => {
    const names = Object.keys(
      JSON.parse(readFileSync(join(REPO, "config.schema.json"), "utf8")).properties.features.properties,
    );
    const { model, result } = await withOff(...names).turn(["Hello."]);
    expect([model.requests[0].toolNames, result.text]).toEqual([[], "Hello."]);
  });

  test.each([
    ["verify", ["--verify", "true"], 'needs the feature "verify"'],
    ["extensions", ["-e", "a.ts"], 'needs the feature "extensions"'],
    ["verfy", [], '"features.verfy" is not a setting'],
  ])("with %s off, what needs it is refused", async (name, args, message) => {
    expect(await withOff(name).turn([], args)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  });

  test("a project cannot turn one off until it is trusted", async () => {
    const { model } = await project({ ".zencode/config.jsonc": '{ "features": { "web": false } }' }).turn([]);
    expect(model.requests[0].toolNames).toContain("web_fetch");
  });
});
