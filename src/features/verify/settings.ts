import * as z from "zod/mini";
import { count, key, type Shape, seconds, text } from "../../settings/schema.ts";

const verify = z.strictObject({
  command: key("The project's check.", text),
  rounds: key("How many times the check may run in one turn. By default 3.", count),
  timeoutSeconds: key("How long it may take. By default 600.", seconds),
  prove: key("Whether a pass that changed tests is tried again in copies. By default true.", z.boolean()),
});

/** `always` is set by `--verify`, which runs the check even when no file changed. `off` is `"verify": false`. */
export type VerifySettings = z.infer<typeof verify> & { always?: boolean; off?: boolean };

function asObject(given: string | false | VerifySettings): VerifySettings {
  if (given === false) return { command: undefined, off: true };
  return typeof given === "string" ? { command: given } : given;
}

export const keys: Shape = {
  verify: key(
    "The check to run after a turn that changed files, or false for none.",
    z.pipe(z.union([text, z.literal(false), verify]), z.transform(asObject)),
  ),
};

declare module "../../settings/schema.ts" {
  interface Settings {
    verify?: VerifySettings;
  }
}
