import { accessSync, constants, existsSync, mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { ripgrep } from "../../host/ripgrep.ts";
import { openShell } from "../../host/shell.ts";
import { type Finding, shortPath } from "../../settings/findings.ts";
import type { Project } from "../../settings/load.ts";
import { messageOf } from "../../util/errors.ts";

export function checkStorage({ paths }: Project): Finding[] {
  let nearest = paths.projectDir;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  try {
    if (!statSync(nearest).isDirectory()) throw new Error(`${nearest} is not a folder`);
    accessSync(nearest, constants.W_OK | constants.X_OK);
    return [{ level: "ok", text: shortPath(paths, paths.dataDir) }];
  } catch (error) {
    const remedy = "Make it a folder that you can write, or set XDG_DATA_HOME to one.";
    return [{ level: "error", text: `Sessions cannot be saved in ${paths.dataDir}: ${messageOf(error)}.`, remedy }];
  }
}

export async function checkSandbox({ paths, keys }: Project): Promise<Finding[]> {
  // A level down, because the sandbox clears away old folders beside its own.
  const scratch = mkdtempSync(join(tmpdir(), "zencode-doctor-"));
  const shell = openShell({
    paths,
    secretVariables: keys.variables,
    secretValues: () => keys.values(),
    writable: [],
    sessionDir: join(scratch, "session"),
    warn() {},
  });
  try {
    const status = await shell.sandbox();
    if (status.available) return [{ level: "ok", text: process.platform === "linux" ? "bubblewrap" : "Seatbelt" }];
    return [{ level: "warning", text: `${status.reason} So each command needs your yes.`, remedy: status.fix }];
  } finally {
    await shell.close();
    rmSync(scratch, { recursive: true, force: true });
  }
}

export async function checkRipgrep({ paths }: Project): Promise<Finding[]> {
  const lines: string[] = [];
  const onRecord = (line: string): boolean => lines.push(line) > 0;
  const run = { folder: paths.workspace, args: ["--version"], separator: "\n", onRecord } as const;
  const complaint = await ripgrep(paths, run, new AbortController().signal).catch(messageOf);
  if (lines[0]) return [{ level: "ok", text: lines[0] }];
  const remedy = "Install ZenCode again, with its optional dependencies.";
  return [{ level: "error", text: `The model cannot list or search files. ${complaint}`, remedy }];
}
