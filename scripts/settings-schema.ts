import { toJSONSchema } from "zod/mini";
import { loadFeatures } from "../src/agent/project.ts";
import { settingsSchema } from "../src/settings/schema.ts";

/** For editors. Draft 7 is the newest that all of them understand. */
export async function settingsJsonSchema(): Promise<string> {
  const schema = toJSONSchema(await settingsSchema(await loadFeatures()), {
    target: "draft-7",
    io: "input",
    // A read-only list is a TypeScript matter; to an editor it would mean that the user may not write it.
    override: ({ jsonSchema }) => delete jsonSchema.readOnly,
  });
  return `${JSON.stringify({ title: "ZenCode settings", allowTrailingCommas: true, ...schema }, null, 2)}\n`;
}
