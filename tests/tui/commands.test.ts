import { once } from "node:events";
import { readFileSync, statSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { bash, call, startModel, together } from "../support/model-server.ts";
import { lacksProgram } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { KEY } from "../support/terminal.ts";
import { launch, session } from "./session.ts";

const write = (path: string) => call("write_file", { path, content: `in ${path}\n` });

test("/diff, /undo, /redo and the three kinds of /rewind", async () => {
  const ui = await session([write("a.txt"), "Made a.", write("b.txt"), "Made b.", write("c.txt"), "Made c."]);
  const files = () => ["a.txt", "b.txt", "c.txt"].filter(ui.work.exists);
  async function rewind(search: string, downs: number) {
    await ui.until(() => ui.screen().includes("Go back to before which prompt?"));
    ui.type(search, KEY.enter);
    await ui.until(() => ui.screen().includes("Restore what?"));
    ui.type(KEY.down.repeat(downs), KEY.enter);
  }
  for (const prompt of ["first task", "second task", "third task"]) await ui.turn(prompt);
  await ui.enter("/diff");
  await ui.see(/c\.txt · created · \+1\n +1 \+ in c\.txt/);
  await ui.enter("/undo");
  await ui.see("Undid turn 3");
  expect(files()).toEqual(["a.txt", "b.txt"]);
  await ui.enter("/redo");
  await ui.see("Redid turn 3");
  expect(files()).toHaveLength(3);

  await ui.enter("/rewind");
  await rewind("third", 2);
  await ui.see("Restored the code to before turn 3");
  expect(files()).toEqual(["a.txt", "b.txt"]);
  ui.type(KEY.escape);
  await ui.see("Esc again");
  ui.type(KEY.escape);
  await rewind("second", 1);
  await ui.draftIs("› second task");
  expect(files()).toEqual(["a.txt", "b.txt"]);
  await ui.turn(" again");
  expect(ui.model.requests.at(-1)?.raw).toMatch(/Made a\./);
  expect(ui.model.requests.at(-1)?.raw).not.toMatch(/Made [bc]\./);

  await ui.enter("/rewind");
  await rewind("first", 0);
  await ui.draftIs("› first task");
  expect(files()).not.toContain("a.txt");
});

test("/model, /compact, /fork, /new, /resume, and the command that resumes", async () => {
  const ui = await session(
    [
      together(bash("sleep 600", { background: true }), call("job", { id: 1 })),
      `Apples. ${"Filler. ".repeat(600)}`,
      "Pears.",
    ],
    {
      args: ["--mode", "yolo"],
      columns: 160,
    },
  );
  const last = () => ui.model.requests.at(-1);
  await ui.turn("about apples");
  expect(ui.text()).toMatch(/│ \[Job 1 is running\]\n[\s\S]*✓ Read job 1 \(sleep 600\)/);
  await ui.enter("/model");
  await ui.see("in use");
  ui.type("openai-compatible/other", KEY.enter);
  await ui.see("yolo · other");

  await ui.enter("/fork");
  await ui.see("This is now a copy");
  await ui.turn("about pears");
  expect(last()?.body.model).toBe("other");
  expect(last()?.raw).toContain("Apples.");
  await ui.enter("/compact keep the fruit");
  await ui.see("Compacted the conversation");
  expect(last()?.raw).toContain("keep the fruit");

  await ui.enter("/new");
  await ui.see("This is a new session");
  await ui.turn("about plums");
  expect(last()?.raw).not.toContain("apples");
  await ui.enter("/resume no-such-session");
  await ui.see(/✗ .*no-such-session/);
  await ui.enter("/resume");
  await ui.see("Resume a session");
  ui.type("1 turn", KEY.down, KEY.enter);
  await ui.see(/Resumed session[\s\S]*› about apples[\s\S]*Apples\./);
  await ui.turn("and now?");
  expect(last()?.raw).toContain("Apples.");
  expect(last()?.raw).not.toMatch(/pears|plums/);

  ui.type(KEY.ctrl("c"), KEY.ctrl("c"));
  expect(await ui.exited).toBe(0);
  const args = /To go on: zencode (.*)/.exec(ui.text())?.[1].split(" ");
  await launch(ui.work, { args }).see(/› about apples[\s\S]*› and now\?\n\n {2}Done\.[\s\S]*% context/);
});

/** Lists two models to whoever has the right key, or to anyone if there is none, and passes chat on. */
async function startProvider(key?: string) {
  const model = await startModel(["Welcome."]);
  const server = createServer(async (request, response) => {
    if (key && request.headers.authorization !== `Bearer ${key}`) return response.writeHead(401).end();
    if (request.url === "/v1/models") return response.end('{"data":[{"id":"small"},{"id":"large"}]}');
    if (request.method !== "POST") return response.writeHead(404).end();
    const answer = await fetch(model.url + request.url, {
      method: "POST",
      body: Buffer.concat(await request.toArray()),
    });
    response.writeHead(200, { "content-type": "text/event-stream" }).end(await answer.text());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
}

test("the first run takes a key, checks it, stores it privately, and never shows it", async () => {
  const work = project();
  const ui = launch(work, { args: ["hello"], env: { MOONSHOT_BASE_URL: await startProvider("right-secret") } });
  await ui.see("needs a model");
  expect(ui.screen()).not.toContain("›");
  ui.type(KEY.paste("early-secret"), KEY.enter);
  await ui.see("Whose key?");
  ui.type(KEY.down, KEY.enter);
  await ui.see("Paste your Moonshot Kimi key");
  ui.type(KEY.paste("wrong-secret"), KEY.enter);
  await ui.see(/refused the key[\s\S]*Paste your/);
  ui.type("right-secret", KEY.enter);
  await ui.see(/› hello\n\n {2}Welcome\.[\s\S]*· kimi/);
  const path = /stored in\s+(\S+),/.exec(ui.text().replace(/(?<=\S{60})\n {2}/g, ""))?.[1] ?? "";
  expect(statSync(path).mode & 0o777).toBe(0o600);
  expect(ui.raw()).not.toContain("secret");
  expect(work.sh('grep -rl secret "$HOME"').trim()).toBe(path);
});

test("the first run says a download's size first, can use a server and remembers it; backing out is exit 2", async () => {
  const work = project();
  const address = await startProvider();
  const declined = launch(work);
  await declined.see("needs a model");
  declined.type(KEY.down.repeat(5), KEY.enter);
  await declined.see(/will download[\s\S]*GB[\s\S]*Go ahead/);
  declined.type(KEY.escape);
  await declined.gone("will download");
  await declined.see("needs a model");
  declined.type(KEY.escape);
  expect(await declined.exited).toBe(2);
  expect(work.sh('find "$HOME" -name "*.gguf*" -o -name config.jsonc')).toBe("");
  expect(declined.text()).toContain("No model to use");

  const ui = launch(work);
  await ui.see("needs a model");
  ui.type("address", KEY.enter);
  await ui.see("The server's address");
  await ui.enter(new URL(address).host);
  await ui.see("Which model?");
  ui.type("lar", KEY.enter);
  await ui.see(/Using openai-compatible\/large, now and by default[\s\S]*· large/);
  await ui.enter("hello");
  await ui.see("Welcome.");
  expect(readFileSync(join(work.home, ".config/zencode/config.jsonc"), "utf8")).toContain(address);
});

test("commands from files complete and expand, and an unknown one is not sent", async () => {
  const model = await startModel([]);
  const work = project({ ".claude/commands/triage.md": "---\ndescription: Sorts a report\n---\nTriage $1." });
  const ui = launch(work, { args: [...model.args, "hello"] });
  // Before the commands have loaded.
  await ui.see("›");
  ui.type("/tri");
  await ui.see(/─ Done[\s\S]*Sorts a report/);
  await ui.enter("age 12");
  await ui.see(/─ Done[\s\S]*─ Done/);
  await ui.enter("/nothing");
  await ui.see("There is no command /nothing");
  ui.type("/new session", KEY.enter);
  await ui.see("/new takes nothing after it");
  await ui.until(() => ui.caretLine() === "› /new session");
  expect(model.requests.map(({ prompts }) => prompts)).toEqual([["hello"], ["hello", "Triage 12."]]);
});

// In a network of its own, the usual ports are the test's to use.
test.skipIf(lacksProgram("bwrap"))("the first run finds a server on a usual port", async () => {
  const serveThenRun = `require("http")
    .createServer((request, response) => response.writeHead(request.url === "/v1/models" ? 200 : 404).end('{"data":[{"id":"found"}]}'))
    .listen(1234, "127.0.0.1", () => require("child_process").spawn(process.argv[1], process.argv.slice(2), { stdio: "inherit" }))`;
  const alone = [
    "bwrap",
    "--dev-bind",
    "/",
    "/",
    "--unshare-net",
    "--unshare-pid",
    "--proc",
    "/proc",
    "--die-with-parent",
  ];
  const ui = launch(project(), { under: [...alone, process.execPath, "-e", serveThenRun] });
  await ui.see("needs a model");
  ui.type("local server", KEY.enter);
  await ui.see("· found");
  expect(ui.screen()).toContain("›");
});
