import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { hostOf, isPrivateHost } from "../../src/host/address.ts";
import { call, together } from "../support/model-server.ts";
import { lacksProgram } from "../support/needs.ts";
import { project } from "../support/project.ts";

const fetching = (...urls) => [together(...urls.map((url) => call("web_fetch", { url })))];

async function site(pages) {
  const seen = [];
  const server = createServer((request, response) => {
    seen.push(request.url);
    const [status, headers, body] = pages[request.url] ?? [404, {}, "No such page."];
    response.writeHead(status, headers).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, seen };
}

test("a page comes back as Markdown, within bounds", async () => {
  const html = { "content-type": "text/html" };
  const { url } = await site({
    "/": [302, { location: "/page" }],
    "/page": [200, html, '<!DOCTYPE html><script>evil()</script><h1>Title</h1><p>See <a href="/more">more</a>.</p>'],
    "/gbk": [200, { "content-type": "text/plain; charset=gbk" }, Buffer.from([0xc4, 0xe3, 0xba, 0xc3])],
    "/bomb": [200, { "content-encoding": "gzip" }, gzipSync(Buffer.alloc(50 * 2 ** 20, "a"))],
    "/deep": [200, html, "<div>".repeat(100_000)],
    "/zip": [200, { "content-type": "application/zip" }, "PK"],
    "/loop": [302, { location: "/loop" }],
    "/file": [302, { location: "file:///etc/passwd" }],
  });
  const paths = ["/", "/gbk", "/bomb", "/deep", "/zip", "/loop", "/file", "/none"];
  const { results } = await project().turn(fetching(...paths.map((path) => url + path), "http://a:b@127.0.0.1/"), [
    "--allow",
    "network(127.0.0.1)",
  ]);
  expect(results).toEqual([
    `# Title\n\nSee [more](${url}/more).`,
    "你好",
    ...[
      "first 2 MB",
      "too tangled",
      "application/zip, not text",
      "more than 5 times",
      "not an http",
      "HTTP 404",
      "name or password",
    ].map((text) => expect.stringContaining(text)),
  ]);
});

test("a private address needs a rule that names it, even in yolo mode and after a redirect", async () => {
  const inner = await site({});
  const outer = await site({ "/": [302, { location: inner.url.replace("127.0.0.1", "localhost") }] });
  const first = await project().turn(fetching(inner.url), ["--mode", "yolo", "--allow", "network(*)"]);
  expect(first.result.denied).toMatchObject([{ allow: "--allow 'network(127.0.0.1)'" }]);
  const second = await project().turn(fetching(outer.url), ["--allow", "network(127.0.0.1)"]);
  expect(second.result.denied).toMatchObject([{ allow: "--allow 'network(localhost)'" }]);
  expect([outer.seen, inner.seen]).toEqual([["/"], []]);
});

// A hosts file of our own stands in for DNS, and a proxy on loopback for the hosts, so nothing leaves the machine.
test.skipIf(lacksProgram("bwrap"))(
  "each host needs its own yes, and a public name for a private address is refused",
  async () => {
    const proxy = await site({
      "http://a.example/": [302, { location: "http://b.example/" }],
      "http://a.example/ok": [200, {}, "fine"],
    });
    const p = project();
    p.writeHome({ hosts: "203.0.113.1 a.example b.example c.example\n127.0.0.1 inner.example\n" });
    const under = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", join(p.home, "hosts"), "/etc/hosts"];
    const script = fetching("http://a.example/ok", "http://a.example/", "http://c.example/", "http://inner.example/");
    const rules = ["--allow", "network(a.example)", "--allow", "network(inner.*)"];
    const { result, results } = await p.turn(script, rules, {
      under,
      env: { HTTP_PROXY: proxy.url, NO_PROXY: "127.0.0.1" },
    });
    expect(results[0]).toBe("fine");
    expect(result.denied.map(({ allow }) => /\((.*)\)/.exec(allow)[1]).sort()).toEqual([
      "b.example",
      "c.example",
      "inner.example",
    ]);
    expect(proxy.seen.sort()).toEqual(["http://a.example/", "http://a.example/ok"]);
  },
);

test("every spelling of a private host is known, without connecting", () => {
  const isPrivate = (host) => isPrivateHost(hostOf(new URL(`http://${host}/`)));
  const private_ =
    "localhost LOCALHOST. a.localhost intranet x.internal 0 2130706433 0x7f.1 10.1.2.3 172.31.0.1 192.168.0.1 169.254.169.254 100.100.100.200 [::1] [::] [::ffff:10.0.0.1] [fd00::1] [fe80::1] [64:ff9b::a00:1] [2002:7f00:1::]";
  expect(private_.split(" ").filter((host) => !isPrivate(host))).toEqual([]);
  expect("example.com 203.0.113.1 172.32.0.1 [2001:db8::1] [64:ff9b::cb00:7101]".split(" ").filter(isPrivate)).toEqual(
    [],
  );
});
