import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CLI, project, REPO } from "../support/project.ts";

/** As far as Linux can play it: the platform's name, and none of the calls that only POSIX has. */
const AS_WINDOWS = `data:text/javascript,Object.defineProperty(process, "platform", { value: "win32" });
  for (const name of ["getuid", "geteuid", "getgid"]) delete process[name];`;

test.each([[CLI, "-p", "Hi"], [CLI, "doctor"], [CLI, "acp"], [join(REPO, "scripts/install.mjs")]])(
  "native Windows gets one line that points to WSL (%#)",
  (...args) => {
    const p = project();
    const options = { cwd: p.dir, env: p.env, encoding: "utf8" } as const;
    const { status, stdout, stderr } = spawnSync(process.execPath, ["--import", AS_WINDOWS, ...args], options);
    expect([status, stdout, stderr]).toEqual([1, "", expect.stringMatching(/^zencode: .*Windows.*WSL.*\n$/)]);
    expect(readdirSync(p.home)).toEqual([]);
  },
);
