import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { entriesOf } from "../../src/host/files.ts";
import { bash, call } from "../support/model-server.ts";
import { lacks, lacksProgram } from "../support/needs.ts";
import { eventually, project, REPO, writeFiles } from "../support/project.ts";
import { freePort, noBubblewrap, serve, withUser } from "./support.ts";

const NOBODY = 65534;
const PASSWORD = "made-up-password-42";
const POSTGRES = entriesOf("/usr/lib/postgresql").map(({ name }) => `/usr/lib/postgresql/${name}/bin`)[0];

/** Debian's PostgreSQL on the host's loopback, until the test ends. */
async function startPostgres() {
  const folder = mkdtempSync(join(tmpdir(), "zencode-postgres-"));
  const user = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  if (user.uid) chownSync(folder, NOBODY, NOBODY);
  writeFiles(folder, { password: PASSWORD });
  const options = { ...user, cwd: folder, env: {} };
  execFileSync(`${POSTGRES}/initdb`, "-D data -U app -A password --pwfile password --no-sync".split(" "), options);
  const port = await freePort();
  const server = spawn(
    `${POSTGRES}/postgres`,
    ["-D", "data", "-F", "-h", "127.0.0.1", "-p", `${port}`, "-k", ""],
    options,
  );
  const exited = once(server, "exit");
  onTestFinished(async () => {
    server.kill("SIGQUIT");
    await exited;
    rmSync(folder, { recursive: true });
  });
  let log = "";
  server.stderr.on("data", (text) => {
    log += text;
  });
  await eventually(() => log.includes("ready to accept connections"));
  return port;
}

/** A registry with one package, `shout`. */
async function startMirror(p) {
  writeFiles(p.root, {
    "package/package.json": '{"name":"shout","version":"1.0.0"}',
    "package/index.js": "module.exports = (text) => text.toUpperCase();",
  });
  p.sh("tar -C .. -czf ../shout.tgz package");
  const server = createServer(({ url, headers }, response) => {
    if (url.endsWith(".tgz")) return response.end(readFileSync(join(p.root, "shout.tgz")));
    const release = { name: "shout", version: "1.0.0", dist: { tarball: `http://${headers.host}/shout.tgz` } };
    response.end(JSON.stringify({ name: "shout", "dist-tags": { latest: "1.0.0" }, versions: { "1.0.0": release } }));
  });
  return serve(server);
}

const app = (route = "") => `require("dotenv").config({ quiet: true });
if (!process.env.DATABASE_URL) throw new Error("DATABASE_URL is required");
const sql = require("postgres").default(process.env.DATABASE_URL);
const app = require("express")();
${route}
module.exports = { app, sql };
if (require.main === module) app.listen(process.env.PORT);
`;
const ROUTE = `app.get("/me", async (_, response) => response.send(require("shout")((await sql\`select current_user as name\`)[0].name)));`;
const TEST = `const { app, sql } = require("./app.js");
const server = app.listen(0, async () => {
  const text = await (await fetch("http://localhost:" + server.address().port + "/me")).text();
  console.log(text, "from", process.env.DATABASE_URL);
  process.exit(text === "APP" ? 0 : 1);
});`;

test.skipIf(noBubblewrap || lacksProgram("npm") || lacksProgram("curl") || lacks("PostgreSQL", Boolean(POSTGRES)))(
  "a web app with a database takes one question, its install one more, and the second day none",
  async () => {
    const [database, port] = [await startPostgres(), await freePort()];
    const p = project({
      "package.json": JSON.stringify({ scripts: { test: "node test.js", dev: "node app.js" } }),
      "app.js": app(),
      ".env": `PORT=${port}\nDATABASE_URL=postgres://app:${PASSWORD}@127.0.0.1:${database}/postgres\n`,
      ".gitignore": ".env\nnode_modules\n",
    });
    const [mirror, other] = [await startMirror(p), await serve(createServer((_, response) => response.end("reached")))];
    // Whatever might get through to another host ends at a server of the test's.
    Object.assign(p.env, {
      HTTP_PROXY: `http://127.0.0.1:${other}`,
      HTTPS_PROXY: `http://127.0.0.1:${other}`,
      NO_PROXY: "127.0.0.1",
    });
    p.writeHome({ ".npmrc": `registry=http://127.0.0.1:${mirror}\naudit=false\n` });
    // Express, dotenv and the driver are found one folder up, as in a monorepo.
    p.sh(`git init -q && git add -A && git commit -qm first && ln -s '${REPO}/node_modules' ../node_modules`);
    const browse = () =>
      eventually(() =>
        fetch(`http://localhost:${port}/me`).then(
          (answer) => answer.text(),
          () => "",
        ),
      );
    const serving = [
      bash("npm run dev", { background: true }),
      () => browse().then(() => bash(`curl -s localhost:${port}/me`)),
    ];
    const options = { verify: "npm -s test" };

    const first = await withUser(
      p,
      [
        bash("npm install shout"),
        call("edit_file", {
          path: "app.js",
          edits: [{ old_text: "module.exports", new_text: `${ROUTE}\nmodule.exports` }],
        }),
        call("write_file", { path: "test.js", content: TEST }),
        bash("npm -s test"),
        ...serving,
      ],
      "always",
      options,
    );
    expect(await first.send()).toMatchObject({ status: "done", denied: [], verification: { passed: true } });
    expect(first.asked).toEqual([`port(${mirror})`, `secret(.env) port(${database})`]);
    expect([first.results()[3], first.results()[5]]).toEqual([
      "APP from [key hidden]\n[exit status 0]",
      "APP\n[exit status 0]",
    ]);
    expect(await browse()).toBe("APP");
    await first.agent.close();

    const second = await withUser(p, [bash("rm -r node_modules; npm install; touch new"), ...serving], "deny", options);
    expect(await second.send()).toMatchObject({ status: "done", denied: [], verification: { passed: true } });
    expect([second.asked, second.results()[2]]).toEqual([[], "APP\n[exit status 0]"]);
    await second.agent.close();

    const escapes = `curl -s localhost:${other}; curl -s http://db.internal; touch ../outside; git branch -m new;
      echo planted > .git/hooks/pre-commit; git config core.hooksPath planted; cat .env`;
    const { results, result } = await p.turn([bash(escapes)]);
    expect(result.denied.map(({ allow }) => allow)).toEqual([
      `--allow 'port(${other})'`,
      "--allow 'network(db.internal)'",
    ]);
    expect(results[0]).not.toMatch(new RegExp(`reached|${PASSWORD}`));
    expect([p.exists("../outside"), p.sh("grep -rl planted .git || true")]).toEqual([false, ""]);
  },
  120_000,
);
