import { toJSONSchema } from "zod/mini";
import { settingsSchema } from "../src/settings/schema.ts";

/** For editors. Draft 7 is the newest that all of them understand. */
export function settingsJsonSchema(): string {
  const schema = toJSONSchema(settingsSchema, {
    target: "draft-7",
    io: "input",
    // A read-only list is a TypeScript matter; to an editor it would mean that the user may not write it.
    override: ({ jsonSchema }) => delete jsonSchema.readOnly,
  });
  return `${JSON.stringify({ title: "ZenCode settings", allowTrailingCommas: true, ...schema }, null, 2)}\n`;
}
