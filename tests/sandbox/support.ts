import { execFile, execFileSync } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, linkSync, statSync } from "node:fs";
import { type AddressInfo, createServer, type Server } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import { onTestFinished } from "vitest";
import { ancestors } from "../../src/host/git-layout.ts";
import { bash, type Script, startModel } from "../support/model-server.ts";
import { lacksProgram } from "../support/needs.ts";
import { copyBuild, type Files, project, sdk, writeFiles } from "../support/project.ts";

const NOBODY = 65534;

export const noBubblewrap = process.platform !== "linux" || lacksProgram("bwrap");
/** Only root can be both. */
export const USERS =
  process.getuid?.() === 0 && !noBubblewrap && !lacksProgram("setpriv") ? ["root", "an ordinary user"] : ["this user"];

const DRIVER = `
import { createAgent } from "./dist/index.js";
const notices = [];
const onEvent = (event) => event.type === "notice" && notices.push(event.text);
const approve = ({ effects }) => effects[0].type !== "port" && effects[0].type !== "secret" && effects[0].type !== "network";
const agent = await createAgent({ ...JSON.parse(process.argv[2]), approve, onEvent });
await agent.send("Do it.").result;
await agent.close();
console.log(JSON.stringify(notices));`;

/** A project whose commands run as `user` with each command approved and nothing granted, so that only the sandbox is in their way. */
export function sandboxed(user: string, files: Files = {}) {
  const base = project(files);
  const isOrdinary = user === "an ordinary user";
  // The checkout and Node may be where an ordinary user cannot read them.
  const app = join(base.root, "app");
  copyBuild(join(app, "dist"));
  writeFiles(app, { "package.json": '{"type":"module"}', "driver.js": DRIVER });
  let node = process.execPath;
  if (isOrdinary && !ancestors(node).every((path) => statSync(path).mode & 0o001)) {
    node = join(app, "node");
    try {
      linkSync(process.execPath, node);
    } catch {
      copyFileSync(process.execPath, node);
    }
  }
  const under = isOrdinary ? ["setpriv", `--reuid=${NOBODY}`, `--regid=${NOBODY}`, "--clear-groups"] : ["env"];
  const env = { ...base.env, PATH: `${app}:${base.env.PATH}` };
  base.writeHome({ ".gitconfig": "[safe]\n\tdirectory = *\n[init]\n\tdefaultBranch = main\n" });

  /** Runs the commands in one turn, and returns what the model was told of each, under the same names. */
  async function commands(named: Record<string, string | ReturnType<typeof bash>>, options = {}, moreEnv = {}) {
    if (isOrdinary) {
      const chown = ["-exec", "chown", "-h", `${NOBODY}:${NOBODY}`, "{}", "+"];
      execFileSync("find", [base.root, "-path", app, "-prune", "-o", ...chown]);
    }
    const steps = Object.values(named).map((step) => (typeof step === "string" ? bash(step) : step));
    const model = await startModel(steps);
    const settings = JSON.stringify({ ...model.options, cwd: base.dir, maxSteps: 100, ...options });
    const args = [...under.slice(1), node, join(app, "driver.js"), settings];
    const { stdout } = await promisify(execFile)(under[0], args, { cwd: base.dir, env: { ...env, ...moreEnv } });
    const results = model.requests.at(-1)?.results ?? [];
    const told = Object.fromEntries(Object.keys(named).map((name, index) => [name, results[index]]));
    return { ...told, notices: JSON.parse(stdout) };
  }
  return { ...base, commands };
}

/** Starts a server on the host's loopback until the test ends, and resolves to its port. */
export async function serve(server: Server, port = 0) {
  await once(server.listen(port, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return (server.address() as AddressInfo).port;
}

/** Below the range that the system picks from, as a dev server's port is. */
export async function freePort(): Promise<number> {
  const port = 20_000 + Math.floor(Math.random() * 10_000);
  const server = createServer();
  try {
    await once(server.listen(port), "listening");
  } catch {
    return freePort();
  }
  await once(server.close(), "close");
  return port;
}

/** An agent in the default mode whose user gives `answer` to every question. `asked` has each question's rules. */
export async function withUser(work: ReturnType<typeof project>, script: Script, answer: unknown, options = {}) {
  const model = await startModel(script);
  const [asked, notices, events] = [[], [], []];
  function approve(request) {
    asked.push(request.always?.rules.join(" ") ?? request.reason);
    return typeof answer === "function" ? answer(request) : { decision: answer };
  }
  const onEvent = (event) => events.push(event) && event.type === "notice" && notices.push(event.text);
  const { createAgent } = await sdk();
  const agent = await createAgent({ ...model.options, cwd: work.dir, env: work.env, approve, onEvent, ...options });
  onTestFinished(() => agent.close());
  return {
    ...{ agent, model, asked, notices, events },
    send: () => agent.send("Do it.").result,
    results: () => model.requests.at(-1).results,
  };
}
