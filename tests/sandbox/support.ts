import { execFile, execFileSync } from "node:child_process";
import { copyFileSync, cpSync, linkSync, statSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { ancestors } from "../../src/host/git-layout.ts";
import { bash, startModel } from "../support/model-server.ts";
import { lacksProgram } from "../support/needs.ts";
import { type Files, project, REPO, writeFiles } from "../support/project.ts";

const NOBODY = 65534;

export const noBubblewrap = process.platform !== "linux" || lacksProgram("bwrap");
/** Only root can be both. */
export const USERS =
  process.getuid?.() === 0 && !noBubblewrap && !lacksProgram("setpriv") ? ["root", "an ordinary user"] : ["this user"];

const DRIVER = `
import { createAgent } from "./dist/index.js";
const notices = [];
const onEvent = (event) => event.type === "notice" && notices.push(event.text);
const agent = await createAgent({ ...JSON.parse(process.argv[2]), approve: () => true, onEvent });
await agent.send("Do it.").result;
await agent.close();
console.log(JSON.stringify(notices));`;

/** A project whose commands run as `user` with every question approved, so that only the sandbox is in their way. */
export function sandboxed(user: string, files: Files = {}) {
  const base = project(files);
  const isOrdinary = user === "an ordinary user";
  // The checkout and Node may be where an ordinary user cannot read them.
  const app = join(base.root, "app");
  cpSync(join(REPO, "dist"), join(app, "dist"), { recursive: true });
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
