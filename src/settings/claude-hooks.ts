import { join } from "node:path";
import { readTypedFile } from "../host/files.ts";
import type { Paths } from "../host/paths.ts";
import { messageOf } from "../util/errors.ts";
import { isSettingsFile } from "./files.ts";
import { joinHooks } from "./merge.ts";
import type { Settings } from "./schema.ts";

/** The later one wins. */
const FILES = [".claude/settings.json", ".claude/settings.local.json"];

/** The hooks that this workspace has for Claude Code. Its files are not ours, so a fault in one only warns. */
export async function claudeHooks({ workspace }: Paths, warn: (text: string) => void): Promise<Settings["hooks"]> {
  let hooks: Settings["hooks"];
  let disabled = false;
  for (const path of FILES.map((name) => join(workspace, name))) {
    try {
      const text = (isSettingsFile(path) && readTypedFile(path)) || "";
      // Most of these files hold only permissions, and need not cost the parser's loading.
      if (!/hooks"/i.test(text)) continue;
      const file = (await import("./parse.ts")).parseClaudeFile(path, text);
      hooks = joinHooks(hooks, file.hooks);
      disabled = file.disableAllHooks ?? disabled;
    } catch (error) {
      warn(`${messageOf(error)} Its hooks are left out.`);
    }
  }
  return disabled ? undefined : hooks;
}
