import * as z from "zod/mini";
import { parseWith } from "../../settings/parse.ts";
import { key, type Shape, seconds } from "../../settings/schema.ts";

// It is loose because people paste hooks from other agents, whose own extra keys do no harm.
const hookGroup = z.looseObject({
  matcher: key("The tools that it applies to, as a regular expression. By default all.", z.string()),
  hooks: z.array(
    z.looseObject({
      type: z.string(),
      command: key("A shell command.", z.string()),
      timeout: key("In seconds.", seconds),
    }),
  ),
});

const hooks = z.record(z.string(), z.array(hookGroup));

export const keys: Shape = { hooks: key("Commands to run at events, by event.", hooks) };

declare module "../../settings/schema.ts" {
  interface Settings {
    hooks?: z.infer<typeof hooks>;
  }
}

const claudeFile = z.looseObject({ hooks: z.optional(hooks), disableAllHooks: z.optional(z.boolean()) });

export function parseClaudeFile(path: string, text: string): z.infer<typeof claudeFile> {
  return parseWith(claudeFile, path, text);
}
