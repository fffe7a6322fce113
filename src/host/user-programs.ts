import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { escapeControls, withoutRedrawn } from "../util/escape.ts";
import { stdout } from "../util/print.ts";
import { findProgram, PRIVATE_FILE, readTypedFile } from "./files.ts";
import type { Env, Paths } from "./paths.ts";

const PRINTED_KEPT = 1 << 20;
/** What an editor or a pager drew on the terminal's other screen, and took away again. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: it is between two control sequences
const OTHER_SCREEN = /\x1b\[\?1049h.*?(\x1b\[\?1049l|$)/gs;

/** Shows a page in the user's browser, if there is one. It is not guarded, since it must outlive the agent. */
export function openBrowser(url: string, paths: Paths, env: Env): void {
  const opener = env.BROWSER || findProgram(paths, process.platform === "darwin" ? "open" : "xdg-open");
  if (!opener) return;
  spawn(opener, [url], { cwd: "/", env: { ...env }, stdio: "ignore", detached: true })
    .on("error", () => {})
    .unref();
}

/** Opens the text in the user's own editor, on this terminal, and resolves to what they saved. */
export async function editExternally(text: string, env: Env): Promise<string> {
  const editor = env.VISUAL || env.EDITOR || "vi";
  const folder = mkdtempSync(join(tmpdir(), "zencode-"));
  const path = join(folder, "prompt.md");
  try {
    writeFileSync(path, text, { mode: PRIVATE_FILE });
    // The variable may hold arguments, as in `code --wait`, so a shell reads it.
    const child = spawn("/bin/sh", ["-c", `${editor} "$1"`, "sh", path], { stdio: "inherit", env: { ...env } });
    const [code, signal] = await once(child, "exit");
    if (code !== 0) throw new Error(`The editor (${editor}) ended with ${signal ?? `status ${code}`}.`);
    return (readTypedFile(path) ?? text).trimEnd();
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Runs a program that reads this terminal and prints to it. Resolves to the end of what it left on the screen. */
export async function runOnTerminal(
  [program = "", ...args]: readonly string[],
  place: { cwd: string; env: Env },
  signal?: AbortSignal,
): Promise<{ exitCode: number | null; printed: string }> {
  signal?.throwIfAborted();
  const child = spawn(program, args, { ...place, stdio: ["inherit", "pipe", "inherit"] });
  const stop = (): boolean => child.kill();
  signal?.addEventListener("abort", stop);
  let all = "";
  child.stdout.setEncoding("utf8").on("data", (text: string) => {
    stdout().write(text);
    all += text;
    if (all.length > 2 * PRINTED_KEPT) all = all.slice(-PRINTED_KEPT);
  });
  const [exitCode] = await once(child, "close").finally(() => signal?.removeEventListener("abort", stop));
  const printed = escapeControls(withoutRedrawn(all.replace(OTHER_SCREEN, "")));
  // The prompt is drawn over the cursor's row.
  if (/[^\n]$/.test(printed)) stdout().write("\r\n");
  return { exitCode, printed };
}
