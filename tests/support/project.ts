import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { onTestFinished, vi } from "vitest";
import { type Script, startModel } from "./model-server.ts";

export const REPO = resolve(import.meta.dirname, "../..");
export const CLI = join(REPO, "dist/cli.js");
/** The command under test: the npm build, or the program that ZENCODE_BIN names. */
export const COMMAND = process.env.ZENCODE_BIN ? [resolve(process.env.ZENCODE_BIN)] : [process.execPath, CLI];

export type Files = Record<string, string | Uint8Array>;
export type RunOptions = {
  env?: Record<string, string>;
  stdin?: string | Uint8Array | "open";
  cwd?: string;
  under?: string[];
};

export function writeFiles(root: string, files: Files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), content);
  }
}

/** Waits until `check` returns something truthy. */
export function eventually<T>(check: () => T | Promise<T>) {
  return vi.waitUntil(check, { timeout: 60_000, interval: 20 });
}

/** The built SDK, as a user would import it. */
export function sdk(): Promise<typeof import("../../src/index.ts")> {
  return import(join(REPO, "dist/index.js"));
}

/** A throw-away workspace and HOME, with an environment built from nothing. All of it goes when the test ends. */
export function project(files: Files = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "zencode-test-")));
  const [dir, home, tmp] = ["work", "home", "tmp"].map((name) => join(root, name));
  for (const folder of [dir, home, tmp]) mkdirSync(folder);
  writeFiles(dir, files);
  const env: Record<string, string> = {
    HOME: home,
    TMPDIR: tmp,
    PATH: `${dirname(process.execPath)}:/usr/local/bin:/usr/bin:/bin`,
    LANG: "C.UTF-8",
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_AUTHOR_NAME: "Test",
    GIT_AUTHOR_EMAIL: "test@example.invalid",
    GIT_COMMITTER_NAME: "Test",
    GIT_COMMITTER_EMAIL: "test@example.invalid",
  };
  const running = new Set<{ kill(): void; done: Promise<unknown> }>();
  onTestFinished(async () => {
    for (const run of running) run.kill();
    await Promise.all([...running].map(({ done }) => done));
    rmSync(root, { recursive: true, force: true, maxRetries: 3 });
  });

  /** Starts the command. `under` is a program to start it through, such as `setpriv`. */
  function start(args: string[], options: RunOptions = {}) {
    const [program, ...rest] = [...(options.under ?? []), ...COMMAND, ...args];
    const stdio = [options.stdin === undefined ? "ignore" : "pipe", "pipe", "pipe"] as const;
    const child = spawn(program, rest, { cwd: options.cwd ?? dir, env: { ...env, ...options.env }, stdio: [...stdio] });
    child.stdin?.on("error", () => {});
    if (options.stdin !== "open") child.stdin?.end(options.stdin);
    const output = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"] as const) {
      child[name]?.setEncoding("utf8").on("data", (text) => {
        output[name] += text;
      });
    }
    const done = once(child, "close").then(([code, signal]) => ({ code, signal, ...output }));
    running.add({ kill: () => child.kill("SIGKILL"), done });
    return { child, output, done };
  }

  return {
    root,
    dir,
    home,
    env,
    start,
    run: (args: string[], options?: RunOptions) => start(args, options).done,
    path: (name: string) => join(dir, name),
    read: (name: string) => readFileSync(join(dir, name), "utf8"),
    bytes: (name: string) => readFileSync(join(dir, name)),
    exists: (name: string) => existsSync(join(dir, name)),
    write: (more: Files) => writeFiles(dir, more),
    writeHome: (more: Files) => writeFiles(home, more),
    sh: (command: string) => execFileSync("bash", ["-ec", command], { cwd: dir, env, encoding: "utf8", stdio: "pipe" }),

    /** One headless turn against a scripted model. `results` is the text of each tool result that the model was sent. */
    async turn(script: Script, args: string[] = [], options: RunOptions & { prompt?: string } = {}) {
      const model = await startModel(script);
      const run = await start(
        ["-p", options.prompt ?? "Do it.", "--output-format", "json", ...model.args, ...args],
        options,
      ).done;
      const result = run.stdout ? JSON.parse(run.stdout) : undefined;
      return { ...run, result, model, results: model.requests.at(-1)?.results ?? [] };
    },
  };
}

/** Without the drafts of its compile cache, which other tests' runs rename at any moment. */
export function copyBuild(to: string) {
  cpSync(join(REPO, "dist"), to, { recursive: true, filter: (path) => !/\.cache\.\d+$/.test(path) });
}
