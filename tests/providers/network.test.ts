import { execFile } from "node:child_process";
import { createServer, globalAgent, request } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { connect } from "node:net";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { proxyFor } from "../../src/host/proxy.ts";
import { openFetch } from "../../src/models/fetch.ts";
import { startModel } from "../support/model-server.ts";
import { lacksProgram } from "../support/needs.ts";
import { CLI, COMMAND, eventually, project, REPO } from "../support/project.ts";
import { chatStream, failureOf, listen, resolved, SSE } from "./support.ts";

/** Forwards plain requests and tunnels, to loopback only. */
async function startProxy(login?: string) {
  const seen: string[] = [];
  const admits = ({ headers }) => !login || headers["proxy-authorization"] === `Basic ${btoa(login)}`;
  const server = createServer((incoming, response) => {
    if (!admits(incoming)) return response.writeHead(407).end();
    seen.push(`${incoming.method} ${incoming.url}`);
    const { port, pathname, search } = new URL(incoming.url);
    const target = {
      host: "127.0.0.1",
      port,
      path: pathname + search,
      method: incoming.method,
      headers: incoming.headers,
    };
    const onward = request(target, (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers)));
    incoming.pipe(onward.on("error", () => response.destroy()));
  }).on("connect", (incoming, socket) => {
    socket.on("error", () => {});
    if (!admits(incoming)) return socket.end("HTTP/1.1 407 Proxy Authentication Required\r\ncontent-length: 0\r\n\r\n");
    seen.push(`CONNECT ${incoming.url}`);
    const onward = connect(Number(incoming.url.split(":")[1]), "127.0.0.1", () => {
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      socket.pipe(onward).pipe(socket);
    }).on("error", () => socket.destroy());
  });
  return { ...(await listen(server)), seen };
}

async function startTls(folder) {
  const newKey = "openssl req -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes";
  folder.sh(`${newKey} -x509 -subj /CN=Test-CA -keyout ca.key -out ca.pem -days 2
    ${newKey} -subj /CN=server -keyout server.key -out server.csr
    openssl x509 -req -in server.csr -CA ca.pem -CAkey ca.key -CAcreateserial -days 2 -out server.pem \
      -extfile <(echo subjectAltName=IP:127.0.0.1)`);
  const options = { key: folder.read("server.key"), cert: folder.read("server.pem") };
  const server = createTlsServer(options, (incoming, response) => {
    incoming.resume().on("end", () => response.writeHead(200, SSE).end(chatStream()));
  });
  return listen(server, "https");
}

const RUNTIMES = { "the command": COMMAND, Bun: [join(REPO, "node_modules/.bin/bun"), "--no-env-file", CLI] };

describe.skipIf(lacksProgram("openssl")).each(Object.entries(RUNTIMES))("on %s", (_name, [program, ...rest]) => {
  const run = (folder, url: string, env) =>
    new Promise<string>((resolve) => {
      const args = [...rest, "-p", "Hello", "--model", "deepseek", "--base-url", url];
      const options = { cwd: folder.dir, env: { ...folder.env, ...env } };
      execFile(program, args, options, (error, stdout, stderr) => resolve(error ? stderr : stdout)).stdin.end();
    });

  test("a private authority is named in the error, and then trusted, directly and through HTTPS_PROXY", async () => {
    const folder = project();
    const [server, proxy] = [await startTls(folder), await startProxy("me:p@ss")];
    const untrusted = await run(folder, server.url, {});
    expect(untrusted).toMatch(/not trusted.*NODE_EXTRA_CA_CERTS/);
    expect(untrusted).not.toContain("Retry");

    const NODE_EXTRA_CA_CERTS = folder.path("ca.pem");
    const HTTPS_PROXY = proxy.url.replace("//", "//me:p%40ss@");
    expect(await run(folder, server.url, { NODE_EXTRA_CA_CERTS, HTTPS_PROXY, NO_PROXY: "a.test, 127.0.0.0/8" })).toBe(
      "Hi.\n",
    );
    expect(proxy.seen).toEqual([]);
    expect(await run(folder, server.url, { NODE_EXTRA_CA_CERTS, HTTPS_PROXY, NO_PROXY: "a.test" })).toBe("Hi.\n");
    expect(proxy.seen).toEqual([`CONNECT 127.0.0.1:${server.port}`]);

    const refused = await run(folder, server.url, { HTTPS_PROXY: proxy.url.replace("//", "//me:wrong-word@") });
    expect(refused).toMatch(/wants a login.*HTTPS_PROXY/);
    expect(refused).not.toContain("wrong-word");
  });

  test("http_proxy carries plain HTTP", async () => {
    const [model, proxy] = [await startModel(["Hi."]), await startProxy()];
    expect(await run(project(), `${model.url}/v1`, { http_proxy: `127.0.0.1:${proxy.port}` })).toBe("Hi.\n");
    expect(proxy.seen).toEqual([`POST ${model.url}/v1/chat/completions`]);
  });

  test("a redirect is not followed with the key", async () => {
    const elsewhere = await listen((_request, response) => response.end());
    const { url } = await listen((_request, response) => response.writeHead(307, { location: elsewhere.url }).end());
    expect(await run(project(), url, { DEEPSEEK_API_KEY: "made-up" })).toContain(`redirects to ${elsewhere.url}`);
    expect(elsewhere.sockets).toEqual([]);
  });
});

test.each([
  ["google", ""],
  ["anthropic", ""],
  ["openai", "/v1"],
  ["moonshot", "/v1"],
])("the client for %s uses the proxy, and names it when it is down", async (model, path) => {
  const [server, proxy] = [await startModel(["Hi."]), await startProxy()];
  const setup = {
    model,
    apiKey: "made-up",
    baseUrl: server.url + path,
    env: { HTTP_PROXY: proxy.url },
    answer: "real",
  };
  const { ask } = await resolved(setup);
  expect((await ask()).parts).toContainEqual(expect.objectContaining({ text: "Hi." }));
  expect(proxy.seen).toHaveLength(1);
  proxy.close();
  expect((await failureOf(ask())).message).toContain("Check HTTP_PROXY, or add 127.0.0.1 to NO_PROXY.");
});

test.each([
  ["http://localhost:1", "localhost", false],
  ["http://api.corp.test", ".corp.test", false],
  ["http://api.corp.test", "x, *.CORP.test", false],
  ["http://corp.test", "corp.test:80", false],
  ["http://corp.test:81", "corp.test:80", true],
  ["http://notcorp.test", "corp.test", true],
  ["http://[::1]:1", "::1", false],
  ["http://10.1.2.3", "10.0.0.0/8", false],
  ["http://11.1.2.3", "10.0.0.0/8,::/0,1.1.1.1/99,,", true],
  ["http://any.test", "*", false],
])("%s with NO_PROXY=%s is proxied: %s", (url, NO_PROXY, proxied) => {
  expect(proxyFor(new URL(url), { HTTP_PROXY: "proxy.test:1", NO_PROXY }) !== undefined).toBe(proxied);
});

test("a proxy that is not HTTP, and TLS to a plain server, each say what to change", async () => {
  const { url } = await listen((_request, response) => response.end());
  await expect(openFetch({ HTTP_PROXY: "socks5://127.0.0.1:1" })(url)).rejects.toThrow("HTTP_PROXY must name an HTTP");
  await expect(openFetch({})(url.replace("http", "https"))).rejects.toThrow("start its address with http://");
});

test("steps reuse connections, also when the response ends after its last event", async () => {
  const { url, port, sockets } = await listen((_request, response) => {
    response.writeHead(200, SSE).write(chatStream());
    setTimeout(() => response.end(), 5);
  });
  const { ask } = await resolved({ model: "deepseek", baseUrl: url, answer: "real" });
  for (let step = 0; step < 4; step++) {
    await ask();
    await eventually(() => globalAgent.freeSockets[globalAgent.getName({ host: "127.0.0.1", port })]);
  }
  expect(sockets).toHaveLength(1);
});

test("an abort or a cancel closes the connection, and a cut body is an error", async () => {
  const { url, sockets } = await listen((_request, response) => response.write("a"));
  const stop = new AbortController();
  const aborted = (await openFetch({})(url, { signal: stop.signal })).text();
  stop.abort();
  await expect(aborted).rejects.toThrow();
  await (await openFetch({})(url)).body.cancel();
  await eventually(() => sockets.every(({ destroyed }) => destroyed));
  const cut = (await openFetch({})(url)).text();
  sockets.at(-1).destroy();
  await expect(cut).rejects.toThrow();
});
