import * as z from "zod/mini";
import { key, type Shape, seconds } from "../../settings/schema.ts";

// These are loose, so that an unknown field costs one hook and not the run.
export const handler = z.looseObject({
  type: z.string(),
  command: key("A shell command, or with args a program.", z.string()),
  args: key("The program's arguments. No shell reads them.", z.array(z.string())),
  env: key("Its extra environment.", z.record(z.string(), z.string())),
  if: key("A rule such as Bash(git *). It runs only for the calls that fit.", z.string()),
  async: key("Runs it in the background.", z.boolean()),
  timeout: key("In seconds.", seconds),
});
const hookGroup = z.looseObject({
  matcher: key("The tools that it applies to, as a regular expression. By default all.", z.string()),
  hooks: z.array(handler),
});

const hooks = z.record(z.string(), z.array(hookGroup));

export const keys: Shape = { hooks: key("Commands to run at events, by event.", hooks) };

declare module "../../settings/schema.ts" {
  interface Settings {
    hooks?: z.infer<typeof hooks>;
  }
}
