import { CHANGE_COMMANDS } from "./changes.ts";
import type { SlashCommand } from "./command.ts";
import { help } from "./help.ts";
import { inspect } from "./inspect.ts";
import { mcp } from "./mcp.ts";
import { mode } from "./mode.ts";
import { model } from "./model.ts";
import { SESSION_COMMANDS } from "./sessions.ts";
import { USAGE_COMMANDS } from "./usage.ts";
import { verify } from "./verify.ts";

/** In the order that /help and the menu list them. */
export const COMMANDS: readonly SlashCommand[] = [
  help,
  model,
  mode,
  mcp,
  ...CHANGE_COMMANDS,
  verify,
  ...USAGE_COMMANDS,
  inspect,
  ...SESSION_COMMANDS,
];
