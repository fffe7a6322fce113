import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { bash, call } from "../support/model-server.ts";
import { writeFiles } from "../support/project.ts";
import { noBubblewrap, sandboxed, USERS } from "./support.ts";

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
      full: bash("echo yes > ../outside/approved", { access: "full" }),
    });
    expect(told.inside).toBe(OK);
    expect(told.script).toMatch(/Read-only file system[\s\S]*access: "full"/);
    expect(told.home).toContain("Read-only file system");
    expect(readFileSync(join(box.root, "outside/marker"), "utf8")).toBe("kept");
    expect(told.powers).toMatch(/CapEff:\s0+\nNoNewPrivs:\s1/);
    expect(told.processes).toBe(OK);
    expect(told.later).toBe(`lasting\n${OK}`);
    expect(existsSync(join("/tmp", name))).toBe(false);
    expect(readFileSync(join(/find it at (.+)\]/.exec(told.temp)[1], name), "utf8")).toBe("lasting\n");
    expect(readdirSync(join(box.root, "outside"))).toEqual(["approved", "marker"]);
    expect(readdirSync(box.dir)).toEqual(["made", "out", "remove.sh"]);
  });

  test("the host's ports and sockets are out of reach, and a job's are not", async () => {
    const box = sandboxed(user, {
      "server.cjs": `const { createServer } = require("net");
        for (const at of [4321, "/tmp/own.sock"]) createServer((socket) => socket.end("job says hello")).listen(at);`,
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
      own: `until test -e /tmp/own.sock; do sleep 0.05; done; ${connect("/tmp/own.sock")}; cat </dev/tcp/127.0.0.1/4321`,
      stop: call("job", { action: "stop", id: 1 }),
      gone: "cat </dev/tcp/127.0.0.1/4321",
      granted: bash(`${tcp}; ${connect(inHome)}; touch ~/new`, { access: "network" }),
      control: bash(connect(inHome), { access: "full" }),
    });
    expect(told.tcp).toMatch(/ECONNREFUSED[\s\S]*access: "network"/);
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
    const everything = "grep -rs 'synthetic-[s]ecret' . ~ /proc/[0-9]*/environ";
    const told = await box.commands(
      {
        search: everything,
        direct: "cat .env; ln .env linked; mv .env moved; umount .env; cat linked moved .env",
        renamed: "mv api api2",
        again: everything,
        open: "cat .env.example py/.env/pyvenv.cfg ~/.npmrc",
        control: bash("cat ~/.aws/credentials", { access: "full" }),
      },
      {},
      { AWS_SECRET_ACCESS_KEY: secret },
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

test.skipIf(noBubblewrap)("without layers or a shared loopback, commands are still confined", async () => {
  const box = sandboxed("this user");
  const older = `#!/bin/sh\ncase "$*" in *--overlay-src*) exit 1;; esac\nexec ${box.sh("command -v bwrap").trim()} "$@"`;
  box.writeHome({ "bin/bwrap": older, "bin/nsenter": "#!/bin/sh\nexit 1", ".npm/real": "" });
  box.sh("chmod +x ~/bin/*");
  const { port } = await listen({ port: 0, host: "127.0.0.1" });
  const told = await box.commands(
    {
      cache: "mkdir -p $npm_config_cache && touch $npm_config_cache/new && echo spare; touch ~/.npm/new",
      tcp: `cat </dev/tcp/127.0.0.1/${port}`,
      job: bash("sleep 300", { background: true }),
    },
    {},
    { PATH: `${box.home}/bin:${box.env.PATH}` },
  );
  expect(told.cache).toMatch(/^spare\n.*Read-only file system/);
  expect(told.tcp).toContain("Connection refused");
  expect(told.job).toContain("no other command can reach its ports");
});

test.skipIf(noBubblewrap).each([
  ["is missing", {}, /not installed.*apt install bubblewrap/],
  ["does not work", { bwrap: "#!/bin/sh\necho no namespaces >&2; exit 1" }, /no namespaces.*user namespaces/],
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
