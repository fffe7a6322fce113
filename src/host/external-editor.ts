import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PRIVATE_FILE, readTypedFile } from "./files.ts";
import type { Env } from "./paths.ts";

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
