import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { bash, call } from "../support/model-server.ts";
import { writeFiles } from "../support/project.ts";
import { freePort, noBubblewrap, sandboxed, USERS } from "./support.ts";

const OK = "[exit status 0]";

async function listen(address) {
  const server = createServer((socket) => socket.on("error", () => {}).end("host says hello\n"));
  await once(server.listen(address), "listening");
  onTestFinished(() => void server.close());
  return server.address() as { port: number };
}

const connect = (target) =>
  `node -e 'net.connect(${JSON.stringify(target)}).on("error", (e) => { console.log(e.code); process.exit(1) }).pipe(process.stdout)'`;

describe.skipIf(noBubblewrap).each(USERS)("as %s", (user) => {
  test("commands write only to the workspace, their temp folder and paths from settings", async () => {
    const box = sandboxed(user, { "remove.sh": "rm ../outside/marker" });
    writeFiles(box.root, { "outside/marker": "kept", "added/x": "" });
    box.writeHome({
      ".config/zencode/config.jsonc": JSON.stringify({ sandbox: { writable: [join(box.root, "added")] } }),
    });
    const name = `${box.root.split("-").at(-1)}.txt`;
    const told = await box.commands({
      inside: "echo a > made && echo b > ../added/x",
      script: "sh remove.sh",
      link: "ln -s ../outside out && echo changed > out/marker",
      home: "touch ~/new",
      remount: "mount -o remount,rw .. ; rm ../outside/marker",
      powers: "grep -E 'CapEff|NoNewPrivs' /proc/self/status",
      processes: `test ! -e /proc/${process.pid}/status && test $$ -lt 10`,
      temp: `echo lasting > /tmp/${name}`,
      later: `cat $TMPDIR/${name}`,
      tool: call("read_file", { path: `/tmp/${name}` }),
      written: call("write_file", { path: `/tmp/2${name}`, content: "by a tool" }),
      back: `cat /tmp/2${name}`,
      beside: call("read_file", { path: "../outside/marker" }),
      full: bash("echo yes > ../outside/approved", { access: "full" }),
    });
    expect(told.inside).toBe(OK);
    expect(told.script).toMatch(/Read-only file system[\s\S]*access: "full"/);
    expect(told.home).toContain("Read-only file system");
    expect(readFileSync(join(box.root, "outside/marker"), "utf8")).toBe("kept");
    expect(told.powers).toMatch(/CapEff:\s0+\nNoNewPrivs:\s1/);
    expect(told.processes).toBe(OK);
    expect(told.later).toBe(`lasting\n${OK}`);
    expect([told.tool, told.back, told.beside]).toEqual(["lasting\n", `by a tool\n${OK}`, "kept"]);
    expect([name, `2${name}`].filter((one) => existsSync(join("/tmp", one)))).toEqual([]);
    expect(readdirSync(join(box.root, "outside"))).toEqual(["approved", "marker"]);
    expect(readdirSync(box.dir)).toEqual(["made", "out", "remove.sh"]);
  });

  test("the host's ports and sockets are out of reach, and a job's are not", async () => {
    const own = await freePort();
    const box = sandboxed(user, {
      "server.cjs": `const { createServer } = require("net");
        for (const at of [${own}, "/tmp/own.sock"]) createServer((socket) => socket.end("job says hello")).listen(at);`,
    });
    const { port } = await listen({ port: 0, host: "127.0.0.1" });
    const tcp = connect({ port, host: "127.0.0.1" });
    const [inHome, inWorkspace] = [join(box.home, "a b.sock"), box.path("app.sock")];
    await Promise.all([inHome, inWorkspace].map((path) => listen({ path })));
    const told = await box.commands({
      tcp,
      interfaces: "tail -n +3 /proc/net/dev | cut -d: -f1 | grep -vE 'tunl0|sit0|gre|vti|erspan|ip6tnl'",
      inHome: connect(inHome),
      inWorkspace: connect(inWorkspace),
      job: bash("node server.cjs", { background: true }),
      own: `until test -e /tmp/own.sock; do sleep 0.05; done; ${connect("/tmp/own.sock")}; cat </dev/tcp/127.0.0.1/${own}`,
      stop: call("job", { action: "stop", id: 1 }),
      gone: `cat </dev/tcp/127.0.0.1/${own}`,
      granted: bash(`${tcp}; ${connect(inHome)}; touch ~/new`, { access: "network" }),
      control: bash(connect(inHome), { access: "full" }),
    });
    expect(told.tcp).toContain(`the rule port(${port})`);
    expect(told.tcp).not.toContain("host says hello");
    expect(told.interfaces.trim()).toBe(`lo\n${OK}`);
    for (const refused of [told.inHome, told.inWorkspace]) expect(refused).toMatch(/^E[A-Z]+\n\[exit status 1\]/);
    expect(told.own).toContain("job says hellojob says hello");
    expect(told.gone).toContain("Connection refused");
    expect(told.granted).toMatch(/^host says hello\nE[A-Z]+\n.*Read-only file system/);
    expect(told.control).toContain("host says hello");
  });

  test("secrets cannot be read", async () => {
    const secret = "synthetic-secret";
    const box = sandboxed(user, {
      ...{ ".env": `A=${secret}`, "api/.env.local": secret, ".env.example": "example" },
      "py/.env/pyvenv.cfg": "environment",
    });
    box.writeHome({
      ...{ ".ssh/work": secret, ".config/gcloud/db": secret, "dotfiles/aws/credentials": secret },
      ".local/share/zencode/projects/other/log": secret,
      ".npmrc": `fund=false\n//registry.invalid/:_authToken=${secret}\n`,
    });
    box.sh("ln -s dotfiles/aws ~/.aws");
    // It prints only what it matched, since the variable's whole value would be masked.
    const everything = "grep -rso 'synthetic-[s]ecret' . ~ /proc/[0-9]*/environ";
    const told = await box.commands(
      {
        search: everything,
        // A plain `mv .env` would raise a question that carries the grant.
        direct: "cat .env; ln .env linked; mv $(echo .env) moved; umount .env; cat linked moved .env",
        renamed: "mv api api2",
        again: everything,
        open: "cat .env.example py/.env/pyvenv.cfg ~/.npmrc",
        control: bash("cat ~/.aws/credentials", { access: "full" }),
      },
      {},
      { AWS_SECRET_ACCESS_KEY: `${secret}-exported` },
    );
    for (const result of [told.search, told.direct, told.again]) expect(result).not.toContain(secret);
    expect(told.direct).toContain("Permission denied");
    expect(told.open).toBe(`exampleenvironmentfund=false\n${OK}`);
    expect(told.control).toContain(secret);
  });

  test("a workspace that is HOME keeps its secrets and settings", async () => {
    const box = sandboxed(user);
    box.writeHome({ ".config/gcloud/db": "synthetic-secret" });
    const told = await box.commands(
      {
        work: "touch made",
        move: "mv .config elsewhere",
        read: "cat .config/gcloud/db elsewhere/gcloud/db",
        settings: "mkdir -p .config/zencode && echo {} > .config/zencode/config.jsonc",
      },
      { cwd: box.home },
    );
    expect(told.work).toBe(OK);
    expect(told.read).not.toContain("synthetic-secret");
    expect(existsSync(join(box.home, ".config/zencode/config.jsonc"))).toBe(false);
  });

  test("plan mode can explore and cannot write", async () => {
    const box = sandboxed(user, { a: "text" });
    box.sh("git init -q && git add -A && git commit -qm first");
    const told = await box.commands(
      { look: "cat a; git log --format=%s", write: "sh -c 'rm a; git tag x'" },
      { mode: "plan" },
    );
    expect(told.look).toBe(`textfirst\n${OK}`);
    expect(box.sh("cat a; git tag")).toBe("text");
  });
});

test.skipIf(noBubblewrap)(
  "without nsenter, commands are still confined, and use what the user has downloaded",
  async () => {
    const box = sandboxed("this user");
    box.writeHome({
      "bin/nsenter": "#!/bin/sh\nexit 1",
      ".npm/real": "",
      "go/pkg/mod/cache/x": "",
      ".gradle/caches/x": "",
    });
    box.sh("chmod +x ~/bin/*");
    const { port } = await listen({ port: 0, host: "127.0.0.1" });
    const env = { PATH: `${box.home}/bin:${box.env.PATH}` };
    const told = await box.commands(
      {
        cache: "mkdir -p $npm_config_cache && touch $npm_config_cache/new && echo spare; touch ~/.npm/new",
        downloaded: "echo $GOPROXY $GRADLE_RO_DEP_CACHE",
        tcp: `cat </dev/tcp/127.0.0.1/${port}`,
      },
      {},
      env,
    );
    expect(told.cache).toMatch(/^spare\n.*Read-only file system/);
    expect(told.downloaded).toContain(
      `file://${box.home}/go/pkg/mod/cache/download,https://proxy.golang.org,direct ${box.home}/.gradle/caches`,
    );
    expect(told.tcp).toMatch(/Connection refused.*access: "network"/s);
    expect(told.notices).toEqual(expect.arrayContaining([expect.stringContaining("nsenter does not work here")]));
    expect((await box.run(["doctor"], { env })).stdout).toContain("nsenter does not work here");
  },
);

test.skipIf(noBubblewrap).each([
  ["is missing", {}, /not installed.*apt install bubblewrap/],
  [
    "does not work",
    { bwrap: "#!/bin/sh\necho no namespaces >&2; exit 1" },
    /no namespaces.*user namespaces.*apparmor_parser -r \S+bwrap-userns-restrict/,
  ],
])("when bubblewrap %s, one warning says so and each command needs approval", async (_, programs, warning) => {
  const box = sandboxed("this user");
  writeFiles(join(box.root, "bin"), { keep: "", ...programs });
  box.sh("chmod +x ../bin/*");
  const env = { PATH: join(box.root, "bin") };
  const { result, stderr } = await box.turn([bash("echo > a"), bash("echo > b")], [], { env });
  expect(result.denied).toHaveLength(2);
  expect(readdirSync(box.dir)).toEqual([]);
  expect(stderr.split("\n").filter((line) => warning.test(line))).toHaveLength(1);
});
