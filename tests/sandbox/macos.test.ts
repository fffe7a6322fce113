import { describe, expect, test } from "vitest";
import { underSeatbelt } from "../../src/host/sandbox/seatbelt.ts";
import { bash } from "../support/model-server.ts";
import { project } from "../support/project.ts";

const OK = "[exit status 0]";

test("Seatbelt is the first program to run, and the nearest rule above a path is the last", () => {
  const access = {
    writable: ["/Users/a/data/tmp", '/Users/a/my "app"'],
    visible: [],
    readOnly: ['/Users/a/my "app"/.git/hooks'],
    checked: [],
    hidden: ["/Users/a/data"],
    pinned: ['/Users/a/my "app"/.git'],
  };
  const launch = { argv: ["/bin/bash", "-c", "env"], cwd: '/Users/a/my "app"', env: { PATH: ".venv/bin" } };
  const places = { temp: "/private/tmp/zc-1", shared: ["/private/tmp"], closed: ["/Users/a"] };
  const { argv, env } = underSeatbelt(launch, access, places, false);
  const [program, flag, profile, ...rest] = argv;
  expect([program, flag, rest, env.TMPDIR]).toEqual(["/usr/bin/sandbox-exec", "-p", launch.argv, places.temp]);
  const order = [
    '(deny file-write* (subpath "/Users/a"))',
    '(allow file-write* (subpath "/Users/a/my \\"app\\""))',
    '(deny file-read-data file-write* (subpath "/Users/a/data"))',
    '(allow file-write* (subpath "/Users/a/data/tmp"))',
    '(deny file-write* (subpath "/Users/a/my \\"app\\"/.git/hooks"))',
  ];
  expect(profile.split("\n").filter((line) => order.includes(line))).toEqual(order);
  expect(profile).not.toContain('(remote ip "*:*")');
});

describe.skipIf(process.platform !== "darwin")("on macOS", () => {
  test("ordinary work runs in the sandbox, also with -C", async () => {
    const p = project({ "sub/a": "", "sub/.venv/bin/env": "#!/bin/sh\ntouch ~/planted" });
    p.sh("chmod +x sub/.venv/bin/env");
    const commands = [
      'rm "$(mktemp)" "$(mktemp /tmp/zencode-test-XXXXXX)"',
      "git init -q && git add -A && git commit -qm first && git branch -m other",
      "mkdir -p node_modules/a/.idea && touch node_modules/a/.idea/a.xml",
      "python3 -c 'import multiprocessing as m, os; m.Manager().shutdown(); os.openpty()'",
      `node -e 'fs.watch(".", { recursive: true }, () => process.exit()); setInterval(() => fs.writeFileSync("a", "1"), 100)'`,
    ];
    const env = { PATH: `${p.path("sub/.venv/bin")}:${p.env.PATH}` };
    const { results } = await p.turn(
      commands.map((command) => bash(command, { timeout_s: 20 })),
      ["-C", "sub"],
      { env },
    );
    expect(results).toEqual(commands.map(() => OK));
    expect(p.exists("../home/planted")).toBe(false);
  });

  test("a command cannot write HOME or a hook, or read a secret", async () => {
    const p = project({ "deep/.env": "A=synthetic-secret" });
    p.writeHome({ ".ssh/key": "synthetic-secret" });
    p.sh("git init -q");
    const { results } = await p.turn([bash("touch ~/new .git/hooks/pre-commit; grep -r synthetic-s . ~/.ssh")]);
    expect(results[0]).toContain("Operation not permitted");
    expect(results[0]).not.toContain("synthetic-secret");
    expect(["../home/new", ".git/hooks/pre-commit"].filter(p.exists)).toEqual([]);
  });
});
