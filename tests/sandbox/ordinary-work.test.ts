import { execFileSync } from "node:child_process";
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
  test.each(USERS)(
    "as %s, with bubblewrap 0.6, caches can be read and written, and the real ones never change",
    async (user) => {
      const box = sandboxed(user);
      // It knows these options and no others, as the one in Ubuntu 22.04 does.
      const known =
        "unshare-(user|user-try|pid|ipc|uts|net)|uid|gid|cap-drop|ro-bind|bind|dev|proc|tmpfs|symlink|remount-ro|chdir";
      const older = `#!/bin/bash
      for word; do [[ $word == -- ]] && break; [[ $word != --* || $word =~ ^--(${known})$ ]] || exit 1; done
      exec ${where("which", "bwrap")} "$@"`;
      box.writeHome({ "go/pkg/mod/old": "real\n", "bin/bwrap": older });
      box.sh("chmod +x ~/bin/bwrap");
      const told = await box.commands(
        {
          download: "cd ~/go/pkg/mod && echo fetched > new && echo changed >> old; test ! -e later",
          user: bash("echo later > ~/go/pkg/mod/later", { access: "full" }),
          use: bash("cd ~/go/pkg/mod; printf %s $GOMODCACHE; cat old new later", { access: "network" }),
        },
        {},
        { PATH: `${box.home}/bin:${box.env.PATH}` },
      );
      expect(told.use).toBe(`real\nchanged\nfetched\nlater\n${OK}`);
      expect(box.sh("cd ~/go/pkg/mod; ls; cat old")).toBe("later\nold\nreal\n");
    },
  );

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
