import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

/** A home and a git repository for one agent. main.ts removes them. */
export interface Stage {
  home: string;
  cwd: string;
  /** The whole environment, built from nothing. */
  env: Record<string, string>;
}

export type Files = Iterable<readonly [path: string, content: string | Uint8Array]>;

export function put(root: string, files: Files): void {
  for (const [path, content] of files) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
}

/** With `packed`, its objects are in packs, as after a clone or once git has tidied up on its own. */
export function newStage(files: Files = [], { packed = false } = {}): Stage {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "stage-")));
  const [home, cwd, temp] = [join(root, "home"), join(root, "work"), join(root, "tmp")];
  for (const folder of [home, cwd, temp]) mkdirSync(folder);
  const env = { HOME: home, TMPDIR: temp, PWD: cwd, PATH: "/usr/bin:/bin", SHELL: "/bin/bash", LANG: "C.UTF-8" };
  put(cwd, files);
  const author = ["-c", "user.name=Bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"];
  // Files over that size go straight into a pack.
  const add = [...(packed ? ["-c", "core.bigFileThreshold=1"] : []), "add", "."];
  for (const args of [
    ["init"],
    add,
    ["commit", "--allow-empty", "-m", "Begin"],
    ...(packed ? [["repack", "-d"]] : []),
  ]) {
    execFileSync("git", [...author, ...args], { cwd, env, stdio: "ignore" });
  }
  return { home, cwd, env: { ...env, TERM: "xterm-256color", DO_NOT_TRACK: "1" } };
}

const FILES_A_FOLDER = 20;

export function modulePath(index: number): string {
  const folder = Math.floor(index / FILES_A_FOLDER);
  return `src/area${folder % 40}/part${folder}/module${index}.ts`;
}

/** The first and the last line of a module, which no other has. */
export function endsOf(index: number): [string, string] {
  return [`// module ${index} begins`, `// module ${index} ends`];
}

/** Synthetic source files of exactly `bytes` each. */
export function* modules(count: number, bytes: number): Files {
  for (let index = 0; index < count; index++) {
    const [first, last] = endsOf(index);
    const filler = `export const total${index} = items.reduce(add, ${index}); // "synthetic"\n`;
    yield [modulePath(index), `${`${first}\n`.padEnd(bytes - last.length - 2, filler)}\n${last}\n`];
  }
}
