import { createHash } from "node:crypto";
import { chmodSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { expect } from "vitest";
import { httpServer } from "../mcp/servers.ts";
import { placeOf } from "../sessions/support.ts";
import { startModel } from "../support/model-server.ts";
import { COMMAND, eventually, project, writeFiles } from "../support/project.ts";
import { KEY } from "../support/terminal.ts";
import { launch } from "../tui/session.ts";
import { program, SCRIPT } from "./program.ts";
import { FILES, play, TASK } from "./scenario.ts";

export const STORED_KEY = "made-up-stored-key";

/** What differs from run to run. A fixture holds these names in its place, in file names too. */
export function placeholdersOf(p, server): [name: string, value: string][] {
  return [
    ["@ROOT@", p.root],
    ["@PROJECT@", basename(placeOf(p).projectDir)],
    ["@ORIGIN@", server.origin],
    ["@LOGIN@", createHash("sha256").update(server.url).digest("hex")],
  ];
}

export function copyReplacing(from: string, to: string, pairs: string[][]) {
  const replaced = (text) => pairs.reduce((done, [old, fresh]) => done.replaceAll(old, fresh), text);
  for (const name of readdirSync(from, { recursive: true, encoding: "utf8" })) {
    if (!statSync(join(from, name)).isFile()) continue;
    writeFiles(to, { [replaced(name)]: Buffer.from(replaced(readFileSync(join(from, name), "latin1")), "latin1") });
  }
}

export async function runProgram(p) {
  const sdk = await import(join(dirname(COMMAND.at(-1)), "index.js"));
  return program(sdk, { ...(await startModel(SCRIPT)).options, cwd: p.dir, env: p.env });
}

/** The flags that the help names, by command. */
export async function flagsOf(p, commands: string[]) {
  const helps = await Promise.all(commands.map((command) => p.run([command, "--help"].filter(Boolean))));
  const flagsIn = ({ stdout }) => [...new Set(stdout.match(/(?<![\w-])--?[a-zA-Z][\w-]*/g))];
  return Object.fromEntries(commands.map((command, at) => [command, flagsIn(helps[at])]));
}

/** Has the build under test store one of everything, and keeps its home folder and what it printed. */
export async function record(folder: string) {
  const [p, model, server] = [project(FILES), await startModel([]), await httpServer({ oauth: true })];
  await p.run(["trust"]);
  await enterKeyAndPrompt(p, model);
  const { events, messages } = await play(p);
  for (const direction of ["undo", "redo"]) expect((await p.run([direction, "--yes"])).code).toBe(0);
  await logIn(p, server);
  p.write(TASK);
  expect((await p.run(["eval", "tasks", ...model.args, "--out", join(p.home, "results")])).code).toBe(0);

  const commands = /^Commands:\n(.*?)\n\n/ms.exec((await p.run(["--help"])).stdout)[1].match(/(?<=^ {2})\w+/gm);
  const other = project();
  const returned = JSON.parse(JSON.stringify(await runProgram(other)).replaceAll(other.root, p.root));
  const printed = { events, messages, returned, flags: await flagsOf(p, ["", ...commands]) };
  for (const [name, value] of Object.entries(printed)) p.writeHome({ [`${name}.json`]: `${JSON.stringify(value)}\n` });
  rmSync(folder, { recursive: true, force: true });
  const toNames = placeholdersOf(p, server).map(([name, value]) => [value, name]);
  copyReplacing(p.home, folder, toNames);
}

async function enterKeyAndPrompt(p, model) {
  const ui = launch(p, { env: { MOONSHOT_BASE_URL: `${model.url}/v1` } });
  const answers = [
    ["needs a model", ""],
    ["Whose key?", KEY.down],
    ["Paste your Moonshot", KEY.paste(STORED_KEY)],
    ["without checking it?", KEY.down],
  ];
  for (const [question, keys] of answers) {
    await ui.see(question);
    ui.type(keys, KEY.enter);
  }
  await ui.see("now and by default");
  await ui.enter("an earlier prompt");
  await ui.see(/^─ /m);
  ui.type(KEY.ctrl("c"), KEY.ctrl("c"));
  await ui.exited;
}

async function logIn(p, server) {
  p.write({ browser: '#!/bin/sh\necho "$1" > "$0.url"\n' });
  chmodSync(p.path("browser"), 0o755);
  await p.run(["mcp", "add", "--scope", "user", "--url", server.url, "web"]);
  const login = p.start(["mcp", "login", "web"], { env: { BROWSER: p.path("browser") } });
  await fetch(await eventually(() => p.exists("browser.url") && p.read("browser.url").trim()));
  expect((await login.done).code).toBe(0);
}
