// The two promises: what a release stored opens whole, and programs written against it keep working.
// To add a release, run this file once on its commit, with RECORD_RELEASE set to its version.
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { httpServer } from "../mcp/servers.ts";
import { call, startModel } from "../support/model-server.ts";
import { IS_BINARY, lacksProgram } from "../support/needs.ts";
import { project, REPO } from "../support/project.ts";
import { KEY } from "../support/terminal.ts";
import { session } from "../tui/session.ts";
import { copyReplacing, flagsOf, placeholdersOf, record, runProgram, STORED_KEY } from "./record.ts";
import { FILES, PLAYED, play, TASK } from "./scenario.ts";

const FIXTURES = join(REPO, "tests/fixtures");
const { RECORD_RELEASE } = process.env;
if (RECORD_RELEASE) test("records the release", () => record(join(FIXTURES, `release-${RECORD_RELEASE}`)));

/** The keys whose values a program would act on. Of any other value, only the type must stay. */
const FIXED = /^(type|role|status|name|source|stop|turns?|path|hash|passed|rounds?|command|tool|change|code|patch)$/;

/** Such as `message.usage.input: number`. */
function fieldsOf(value, path = []) {
  if (value === null || typeof value !== "object") {
    const isFixed = FIXED.test(path.at(-1)) || path.at(-2) === "changedFiles" || typeof value === "boolean";
    return [`${path.join(".")}: ${isFixed || value === null ? value : typeof value}`];
  }
  // The tools' schemas are for the model, and may change.
  const kept = Object.entries(value).filter(([key]) => key !== "tools");
  return kept.flatMap(([key, inner]) => fieldsOf(inner, [...path, key]));
}

/** Every old event comes again, in order and with all its fields. New events and fields may come between. */
function expectAllOf(old, events) {
  // A subagent's events fall anywhere among its parent's, as do those of a read that runs beside it.
  const laneOf = ({ agent, name, message }) =>
    agent ? "child" : (name ?? message?.name) === "read_file" ? "read" : "main";
  // Deltas are merged when they wait.
  const steady = (all, lane) =>
    all.filter((event) => laneOf(event) === lane && !/delta|call_output|activity|notice/.test(event.type));
  for (const lane of ["main", "child", "read"]) {
    let rest = steady(events, lane).map((event) => fieldsOf(event));
    for (const wanted of steady(old, lane).map((event) => fieldsOf(event))) {
      const at = rest.findIndex((fields) => wanted.every((field) => fields.includes(field)));
      expect(rest[Math.max(at, 0)]).toEqual(expect.arrayContaining(wanted));
      rest = rest.slice(at + 1);
    }
  }
}

describe.each(readdirSync(FIXTURES).filter((name) => name.startsWith("release-")))("%s", (release) => {
  const printed = (name, home = join(FIXTURES, release)) =>
    JSON.parse(readFileSync(join(home, `${name}.json`), "utf8"));

  /** A workspace and a home folder as that release left them. */
  async function upgraded() {
    const [p, server] = [project({ ...FILES, ...PLAYED }), await httpServer({ oauth: true })];
    rmSync(p.path("gone.txt"));
    Object.assign(server, { access: "access-token-1", scope: "read" });
    copyReplacing(join(FIXTURES, release), p.home, placeholdersOf(p, server));
    return p;
  }

  test("its session goes on with the same history, in a folder that is still trusted", async () => {
    const p = await upgraded();
    const { model, stderr } = await p.turn(["Still here."], ["-c", "--mode", "plan"], { prompt: "Go on." });
    expect(stderr).not.toMatch(/trust/);
    const [before, { body, raw }] = [printed("messages", p.home), model.requests[0]];
    expect(body.messages.slice(0, before.length)).toEqual(before);
    // It knows what the model was told before, and the trusted hooks ran again.
    const counts = [/now in plan mode/g, /Use spaces/g, /from-claude\\nfrom-zencode/g];
    expect(counts.map((text) => raw.match(text)?.length)).toEqual([1, 1, 3]);
  });

  test("its turn can be shown, undone and redone", async () => {
    const p = await upgraded();
    const files = () => ["a.txt", "gone.txt", "new.txt"].map((name) => p.exists(name) && p.read(name));
    expect((await p.run(["diff"])).stdout).toMatch(/-two\r\n\+three.*-keep me.*\+new/s);
    expect((await p.run(["undo", "--yes"])).code).toBe(0);
    expect(files()).toEqual([FILES["a.txt"], FILES["gone.txt"], false]);
    expect((await p.run(["redo", "--yes"])).code).toBe(0);
    expect(files()).toEqual([PLAYED["a.txt"], false, PLAYED["new.txt"]]);
  });

  test("its choice of model, its key and its MCP login are used", async () => {
    const [p, model] = [await upgraded(), await startModel([call("mcp__web__who")])];
    await p.run(["-p", "Who?", "--allow", "mcp(web/*)"], { env: { MOONSHOT_BASE_URL: `${model.url}/v1` } });
    expect(model.requests[0].headers.authorization).toBe(`Bearer ${STORED_KEY}`);
    expect(model.requests[1].results).toEqual([expect.stringContaining("You sent Bearer")]);
  });

  test("its prompts can be recalled", async () => {
    const ui = await session([], { work: await upgraded() });
    ui.type(KEY.up);
    await ui.draftIs("› an earlier prompt");
  });

  test.skipIf(lacksProgram("bwrap"))("its eval runs count, and are not done again", async () => {
    const [p, model] = [await upgraded(), await startModel([])];
    p.write(TASK);
    const run = await p.run(["eval", "tasks", ...model.args, "--out", join(p.home, "results"), "--output-format=json"]);
    expect([JSON.parse(run.stdout).models, model.requests]).toMatchObject([[{ runs: 1, passed: 1 }], []]);
  });

  test("the same run prints every event and field", async () => {
    expectAllOf(printed("events"), (await play(project(FILES))).events);
  });

  test.skipIf(IS_BINARY)("the same SDK program gets every event and field", async () => {
    expectAllOf(printed("returned"), await runProgram(project()));
  });

  test("every command has its flags", async () => {
    const old = Object.entries(printed("flags"));
    const now = await flagsOf(project(), Object.keys(printed("flags")));
    for (const [command, flags] of old) expect(now[command], command).toEqual(expect.arrayContaining(flags));
  });
});
