import { once } from "node:events";
import { openSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { registriesWith } from "../../src/features/shell/registries.ts";
import { orNothing } from "../../src/host/files.ts";
import { locate } from "../../src/host/paths.ts";
import { Listeners, SOCKET_FILES } from "../../src/host/sandbox/listeners.ts";
import { bash, call } from "../support/model-server.ts";
import { lacksProgram } from "../support/needs.ts";
import { eventually, project } from "../support/project.ts";
import { freePort, noBubblewrap, serve, withUser } from "./support.ts";

const OK = "[exit status 0]";
const saying = (text) => serve(createHttpServer((_, response) => response.end(`${text}\n`)));
const fetched = (port) => fetch(`http://127.0.0.1:${port}`).then((answer) => answer.text(), String);

/** The user's own proxy. It answers for every host itself, so nothing leaves this machine. */
async function usersProxy() {
  const seen: string[] = [];
  const server = createHttpServer(async (request, response) => {
    seen.push(`${request.url} ${request.headers["proxy-authorization"]}`);
    response.end(`plain ${await request.toArray()}\n`);
  });
  server.on("connect", (request, socket) => {
    seen.push(`${request.url} ${request.headers["proxy-authorization"]}`);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    socket.once("data", () => socket.end("HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\ntunnel\n"));
  });
  const url = `http://ann:pw@127.0.0.1:${await serve(server)}`;
  return { seen, env: { HTTP_PROXY: url, HTTPS_PROXY: url, NO_PROXY: "127.0.0.1" } };
}

test("a project's registries are offered together, as its files name them", () => {
  const p = project({
    "package.json": "",
    "pyproject.toml": "",
    ".npmrc": "@own:registry=https://npm.example.invalid/\r\n",
  });
  const hosts = (target, env = {}) =>
    registriesWith({ type: "network", target, private: false }, locate(p.dir, { ...p.env, ...env }))?.map(
      (one) => one.target,
    );
  expect(hosts("pypi.org")).toEqual([
    "npm.example.invalid",
    "registry.npmjs.org",
    "pypi.org",
    "files.pythonhosted.org",
  ]);
  expect(hosts("registry.npmjs.org", { PIP_INDEX_URL: "http://localhost:3141/simple" })?.at(-1)).toBe("3141");
  expect(hosts("example.invalid")).toBeUndefined();
});

test.skipIf(noBubblewrap)("each server is seen, wherever its row falls in the table, and no connection", async () => {
  const listeners = new Listeners(SOCKET_FILES.map((name) => orNothing(() => openSync(`/proc/self/${name}`, "r"))));
  const ports = [];
  while (ports.length < 40) ports.push(await serve(createServer()));
  const client = connect(ports[0], "127.0.0.1");
  await once(client, "connect");
  const seen = () => listeners.now(-1).map(({ port }) => port);
  await expect.poll(seen).toEqual(expect.arrayContaining(ports));
  expect(seen()).not.toContain(client.localPort);
  client.destroy();
});

describe.skipIf(noBubblewrap || lacksProgram("curl"))("the sandbox's network", () => {
  test("a port of the host's takes one question, which the command waits for, and a yes lasts for the turn", async () => {
    const echo = await serve(
      createServer({ allowHalfOpen: true }, (socket) => socket.write("first ") && socket.pipe(socket)),
    );
    const other = await saying("other");
    const halfClose = `echo last | node -e 'process.stdin.pipe(net.connect(${echo}, "127.0.0.1")).pipe(process.stdout)'`;
    const steps = [
      bash(`${halfClose} & ${halfClose}; wait`, { timeout_s: 2 }),
      bash(`curl -s localhost:${other} | cat; curl -s --noproxy '' localhost:${other} >/dev/null | cat`),
      "Done.",
      bash(halfClose),
    ];
    const answers = [() => sleep(2500, true), () => ({ decision: "deny", reason: "Not that one" }), () => true];
    const { send, asked, results, notices } = await withUser(project(), steps, () => answers.shift()());
    const { denied } = await send();
    expect(asked).toEqual([`port(${echo})`, `port(${other})`]);
    expect(
      results()[0]
        .match(/first|last|status 0/g)
        .sort(),
    ).toEqual(["first", "first", "last", "last", "status 0"]);
    expect(results()[1]).toMatch(new RegExp(`^\\${OK}\\n.*refused a connection to port ${other}.*Not that one`));
    expect(notices).toEqual([expect.stringContaining(`port(${other})`)]);
    expect(denied).toMatchObject([{ allow: `--allow 'port(${other})'` }]);
    await send();
    expect([asked.length, results()[2]]).toEqual([3, `first last\n${OK}`]);
  });

  test("the user and the next command reach a job's server at its own port, until it ends", async () => {
    const [port, taken] = [await freePort(), await saying("the user's")];
    const server = (at) => `node -e 'http.createServer((_, r) => r.end("served")).listen(${at})'`;
    const steps = [
      bash(server(port), { background: true }),
      () => eventually(async () => (await fetched(port)) === "served").then(() => bash(`curl -s localhost:${port}`)),
      bash(server(taken)),
      call("job", { action: "stop", id: 1 }),
    ];
    const { send, asked, results } = await withUser(project(), steps, "deny");
    await send();
    expect([asked, results()[1]]).toEqual([[], `served\n${OK}`]);
    expect(results()[2]).toMatch(/EADDRINUSE.*has that port. Use another/s);
    expect(await serve(createServer(), port)).toBe(port);
  });

  test("a private address needs a rule that names it, and the proxy is for commands alone", async () => {
    const port = await saying("direct");
    // To the proxy this is a host like any other, and it leads to the test's server.
    const url = `'http://[::ffff:7f00:1]:${port}'`;
    const fetching = [bash(`curl -sg ${url}; curl -sgp ${url}; curl -s http://localhost.:${port}`)];
    const refused = await project().turn(fetching, ["--allow", "network(localhost)"]);
    expect(refused.results[0]).toMatch(/^ZenCode's sandbox refused/);
    expect(refused.results[0]).not.toContain("direct");

    const outside = ({ results }) => fetched(/:(\d+)/.exec(results[1])[1]);
    const steps = [...fetching, bash("echo $HTTP_PROXY; sleep 60 & sleep 0.6"), outside];
    const { results, result } = await project().turn(steps, ["--allow", "network([::ffff:7f00:1])"]);
    expect(results[0]).toMatch(/^direct\ndirect\n(?!direct)/);
    expect(result.text).toContain("fetch failed");
  });

  test("Node 24, Gradle and Maven are told of the proxy, and Node 22, which would warn, is not", async () => {
    for (const [version, told] of [
      ["v22.21.0", ""],
      ["v24.0.0", "1"],
    ]) {
      const p = project();
      p.writeHome({ "bin/node": `#!/bin/sh\necho ${version}` });
      p.sh("chmod +x ~/bin/node");
      Object.assign(p.env, { PATH: `${p.home}/bin:${p.env.PATH}`, GRADLE_OPTS: "-Xmx1g" });
      const { send, results } = await withUser(p, [bash("env")], "deny");
      await send();
      const value = (name) => new RegExp(`^${name}=(.*)`, "m").exec(results()[0])?.[1] ?? "";
      const port = `-Dhttps.proxyPort=${new URL(value("HTTPS_PROXY")).port}`;
      expect(value("NODE_USE_ENV_PROXY")).toBe(told);
      expect(value("GRADLE_OPTS").split(" ")).toEqual(expect.arrayContaining(["-Xmx1g", port]));
      expect(value("MAVEN_OPTS")).toContain(port);
    }
  });

  test("a host is reached through the user's own proxy after one question, and no other host is", async () => {
    const { seen, env } = await usersProxy();
    const p = project({ "requirements.txt": "" });
    Object.assign(p.env, env);
    const steps = [
      bash("curl -s -d sent http://a.example.invalid/x; curl -sp http://a.example.invalid; env | grep -c ann:"),
      bash("curl -sp http://pypi.org; curl -sp http://files.pythonhosted.org"),
      bash("for host in b.example.invalid c.denied.invalid db.internal; do curl -sp http://$host; done | cat"),
    ];
    const answer = ({ effects }) => ({ decision: effects[0].target.startsWith("b.") ? "deny" : "always" });
    const permissions = { deny: ["network(*.denied.invalid)"] };
    const { send, asked, results } = await withUser(p, steps, answer, { permissions });
    expect((await send()).denied).toHaveLength(3);
    expect(asked).toEqual([
      "network(a.example.invalid)",
      "network(pypi.org) network(files.pythonhosted.org)",
      "network(b.example.invalid)",
    ]);
    expect(results().slice(0, 2)).toEqual(["plain sent\ntunnel\n0\n[exit status 1]", `tunnel\ntunnel\n${OK}`]);
    expect(results()[2].match(/refused a connection to \S+/g)).toHaveLength(3);
    const hosts = ["http://a.example.invalid/x", "a.example.invalid:80", "pypi.org:80", "files.pythonhosted.org:80"];
    expect(seen).toEqual(hosts.map((host) => `${host} Basic ${btoa("ann:pw")}`));

    const again = [bash("curl -s http://a.example.invalid")];
    expect((await p.turn(again)).results).toEqual([`plain\n${OK}`]);
    expect((await p.turn(again, ["--mode", "plan"])).results[0]).toContain("plan mode has no network");
  });
});
