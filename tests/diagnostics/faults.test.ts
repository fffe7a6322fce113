import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { newProblems, writtenLines } from "../../src/features/diagnostics/checker.ts";
import { Diagnostics } from "../../src/features/diagnostics/diagnostics.ts";
import { locate } from "../../src/host/paths.ts";
import { openShell } from "../../src/host/shell.ts";
import { call, together } from "../support/model-server.ts";
import { lacksProgram } from "../support/needs.ts";
import { eventually, project } from "../support/project.ts";

const fake = (...args: string[]) => [process.execPath, join(import.meta.dirname, "fake-server.mjs"), ...args];
const write = (path: string, content: string) => call("write_file", { path, content });
const isRunning = (mark: string) =>
  execFileSync("ps", ["-A", "-ww", "-o", "args"], { encoding: "utf8" }).includes(mark);

function withServers(servers: Record<string, string[]>) {
  const p = project();
  const entries = Object.entries(servers).map(([name, command]) => [
    name,
    { command, extensions: [name.toUpperCase()] },
  ]);
  p.writeHome({ ".config/zencode/config.jsonc": JSON.stringify({ languageServers: Object.fromEntries(entries) }) });
  return p;
}

/** The checks alone, with limits that the test can change as it goes. */
function open(command: string[]) {
  const p = project({ "a.x": "one\n" });
  const paths = locate(p.dir, p.env);
  const shell = openShell({
    paths,
    secretVariables: [],
    secretValues: () => [],
    writable: [],
    sessionDir: join(p.root, "s/s"),
    warn() {},
  });
  onTestFinished(() => shell.close());
  const notices: string[] = [];
  const limits = { coldMs: 60_000, warmMs: 60_000 };
  const settings = { languageServers: { x: { command, extensions: [".x"] } } };
  const main = { session: { records: () => [] }, emit: (event) => event.type === "notice" && notices.push(event.text) };
  const diagnostics = new Diagnostics({ paths, workspace: paths.workspace, shell, settings, main }, limits);
  async function save(text: string, ms = 60_000) {
    Object.assign(limits, { coldMs: ms, warmMs: ms });
    async function proceed() {
      p.write({ "a.x": text });
      return { content: "Saved." };
    }
    const effects = [{ type: "write", target: p.path("a.x") }];
    const { content } = await diagnostics.run(effects, proceed, new AbortController().signal);
    return content.split(/after this edit:\n/)[1]?.split("\n");
  }
  return { save, notices };
}

test("a server that is missing, crashes, floods or talks nonsense fails no edit, is named once and ends", async () => {
  const mark = randomUUID();
  const p = withServers({
    good: fake("pull", mark),
    gone: ["no-such-server"],
    crash: fake("pull", mark),
    flood: fake("pull", mark),
    babble: ["yes", mark],
  });
  const twice = (name: string, text: string) => [write(`a.${name}`, text), write(`b.${name}`, text)];
  const { results, stderr, code } = await p.turn(
    [
      together(
        write("a.good", `MEH\n${Array.from({ length: 25 }, (_, n) => `BAD ${n}`).join("\n")}`),
        ...twice("gone", "BAD"),
        ...twice("crash", "CRASH"),
        ...twice("flood", "FLOOD"),
        ...twice("babble", "BAD"),
      ),
    ],
    ["--trust"],
  );
  expect(code).toBe(0);
  expect(results[0]).toMatch(/edit:\na\.good:2:1: BAD 0\n(.*\n){9}and 15 more$/);
  expect(results.slice(1).filter((result) => /^Created/.test(result) && !/error/.test(result))).toHaveLength(8);
  for (const said of [
    "needs no-such-server",
    "exit 3: out of cheese",
    "more than 16 MB",
    "not the language server protocol",
  ]) {
    expect(stderr.split(said), said).toHaveLength(2);
  }
  await eventually(() => !isRunning(mark));
});

test("no server starts in a folder that is not trusted", async () => {
  const { results, stderr } = await withServers({ x: fake("pull") }).turn([write("a.x", "BAD")]);
  expect(results[0]).toMatch(/^Created/);
  expect(results[0] + stderr).not.toMatch(/New error|language server/);
});

test.skipIf(process.platform === "linux" && lacksProgram("bwrap"))(
  "a server runs sandboxed, and cannot write",
  async () => {
    const p = withServers({ x: fake("pull") });
    const { results } = await p.turn([write("a.x", "ESCAPE BAD")], ["--trust"]);
    expect(results[0]).toContain("a.x:1:1: ESCAPE BAD");
    expect(p.exists("escaped")).toBe(false);
  },
);

test("a server that hangs holds up one edit for the limit, and later ones not at all", async () => {
  const { save, notices } = open(fake("hang"));
  expect(await save("BAD", 100)).toBeUndefined();
  expect(await save("BAD BAD", 600_000)).toBeUndefined();
  expect(notices).toEqual([expect.stringContaining("slow to answer")]);
});

test.each(["push", "push-without-versions"])("late findings are not blamed on the next edit: %s", async (manner) => {
  const { save } = open(fake(manner));
  expect(await save("BAD 1\n")).toEqual(["a.x:1:1: BAD 1"]);
  expect(await save("BAD 1\nBAD 2\nSLOW\n", 1000)).toBeUndefined();
  await new Promise(setImmediate);
  expect(await save("BAD 3\nBAD 1\nBAD 2\n", 4000)).toEqual(["a.x:1:1: BAD 3"]);
});

test("whatever is inserted, exactly the errors in it are new", () => {
  const lines = fc.array(fc.constantFrom("ok", "", "BAD a", "BAD b", "  BAD a"), { maxLength: 12 });
  const reading = (all: string[]) => ({
    text: all.join("\n"),
    problems: all.flatMap((text, line) => (text.includes("BAD") ? [{ line, column: 0, message: text.trim() }] : [])),
  });
  const messages = (problems: { message: string }[]) => problems.map(({ message }) => message).sort();
  function added(before: string[], after: string[]) {
    const [old, now] = [reading(before), reading(after)];
    return newProblems(old.problems, now.problems, writtenLines({ before: old.text, after: now.text }));
  }
  fc.assert(
    fc.property(lines, lines, lines, (head, middle, tail) => {
      const found = added([...head, ...tail], [...head, ...middle, ...tail]);
      expect(messages(found)).toEqual(messages(reading(middle).problems));
      expect(added([...head, ...tail], [...tail, ...head])).toEqual([]);
    }),
    { seed: 1 },
  );
  expect(added(["ok", "BAD a"], ["BAD a", "ok", "BAD a"])).toMatchObject([{ line: 0 }]);
});
