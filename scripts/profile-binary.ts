import { execFile, execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { startModel } from "../bench/support/model.ts";

/**
 * Has a binary get one reply from a scripted model, with `folder` as its home. Resolves to the file in
 * which Bun has listed the functions that ran.
 */
export async function profileOf(binary: string, folder: string): Promise<string> {
  const [cwd, profile] = [join(folder, "work"), join(folder, "profile")];
  const env = { HOME: folder, PATH: process.env.PATH, BUN_BYTECODE_ORDER_OUT: profile };
  mkdirSync(cwd);
  execFileSync("git", ["init"], { cwd, env, stdio: "ignore" });
  const model = await startModel(() => "Done.");
  const args = ["-p", "Go ahead.", "-m", "openai-compatible/scripted", `--base-url=${model.url}/v1`, "--mode=yolo"];
  const running = promisify(execFile)(resolve(binary), args, { cwd, env });
  running.child.stdin?.end();
  await running.finally(model.close);
  return profile;
}
