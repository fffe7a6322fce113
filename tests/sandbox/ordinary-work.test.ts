import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { locate } from "../../src/host/paths.ts";
import { openShell } from "../../src/host/shell.ts";
import { bash } from "../support/model-server.ts";
import { lacksProgram } from "../support/needs.ts";
import { project, writeFiles } from "../support/project.ts";
import { noBubblewrap, sandboxed, USERS } from "./support.ts";

const OK = "[exit status 0]";
const where = (program, ...args) => execFileSync(program, args, { encoding: "utf8" }).trim();

describe.skipIf(noBubblewrap)("ordinary work", () => {
  test.each(USERS)("as %s, downloads are kept for later commands and never reach the real cache", async (user) => {
    const box = sandboxed(user);
    box.writeHome({ ".cargo/registry/old": "real\n" });
    const hasLayers = where("bwrap", "--help").includes("--tmp-overlay");
    const told = await box.commands({
      download: bash("cd ~/.cargo/registry && echo fetched > new && echo changed > old", { access: "network" }),
      use: "cd ~/.cargo/registry; cat old new; echo again > old",
    });
    expect(told.use).toMatch(hasLayers ? `changed\nfetched\n${OK}` : /^real\n/);
    expect(box.sh("cd ~/.cargo/registry; ls; cat old")).toBe("old\nreal\n");
  });

  test.skipIf(lacksProgram("npm"))("npm install says that it needs the network, and works with it", async () => {
    const box = sandboxed("this user", { "package.json": '{"scripts":{"test":"node -p \\"require(\'tiny\')\\""}}' });
    writeFiles(box.root, {
      "package/package.json": '{"name":"tiny","version":"1.0.0"}',
      "package/index.js": "module.exports=42",
    });
    box.sh("tar -C .. -czf ../tiny.tgz package");
    const server = createServer((_, response) => response.end(readFileSync(join(box.root, "tiny.tgz"))));
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close());
    const registry = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    box.writeHome({ ".npmrc": `registry=${registry}\naudit=false\nfetch-retries=0\nupdate-notifier=false\n` });
    const install = `npm install ${registry}/tiny.tgz`;
    const told = await box.commands({
      refused: install,
      granted: bash(install, { access: "network" }),
      test: "npm -s test",
    });
    expect(told.refused).toContain('access: "network"');
    expect(told.test).toBe(`42\n${OK}`);
  });

  test.skipIf(lacksProgram("pytest"))("pytest runs a test that uses multiprocessing and its own server", async () => {
    const box = sandboxed("this user", {
      "test_it.py": `import multiprocessing, socket
def test_it(tmp_path):
    with multiprocessing.Manager() as manager, multiprocessing.Pool(1) as pool:
        assert manager.list(pool.map(abs, [-1]))[0] == 1
    server = socket.create_server(("127.0.0.1", 0))
    socket.create_connection(server.getsockname()).send(b"x")
    (tmp_path / "a").write_bytes(server.accept()[0].recv(1))
`,
    });
    const python = where("python3", "-c", "import sys; print(sys.executable)");
    const told = await box.commands({ test: `PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 ${python} -m pytest -q` });
    expect(told.test).toContain("1 passed");
  });

  test.skipIf(lacksProgram("cargo"))("cargo builds", async () => {
    const box = sandboxed("this user", {
      "Cargo.toml": '[package]\nname = "tiny"\nversion = "0.1.0"\n',
      "src/lib.rs": "",
    });
    const PATH = `${join(where("rustc", "--print", "sysroot"), "bin")}:${dirname(where("which", "cargo"))}:${box.env.PATH}`;
    const told = await box.commands({ build: "cargo check --offline" }, {}, { PATH });
    expect(told.build).toMatch(/Finished[\s\S]*status 0/);
  });

  test("a command can be given another workspace, with read-only and hidden paths", async () => {
    const work = project({ original: "kept" });
    const paths = locate(work.dir, work.env);
    const cwd = join(paths.projectDir, "copy");
    writeFiles(cwd, { "tests/a": "kept", "answers/a": "answer" });
    const sessionDir = join(paths.projectDir, "sessions/one");
    const shell = openShell({
      paths,
      sessionDir,
      secretVariables: [],
      secretValues: () => [],
      writable: [],
      warn() {},
    });
    onTestFinished(() => shell.close());
    const { exitCode, output, job } = await shell.run(
      `exec 2>/dev/null; sleep 300 & echo made > new; rm tests/a ${work.path("original")}; cat new tests/a answers/a`,
      { cwd, sandbox: { readOnly: [join(cwd, "tests")], hidden: [join(cwd, "answers")] } },
    );
    expect({ exitCode, output, job }).toEqual({ exitCode: 1, output: "made\nkept", job: undefined });
    expect(work.read("original")).toBe("kept");
  });
});
