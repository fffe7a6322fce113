import * as z from "zod/mini";
import { amount, key, type Shape } from "../../settings/schema.ts";

const undo = z.strictObject({
  maxFileMb: key("The largest file that it covers.", amount),
  maxStoreMb: key("Past this, the oldest data is pruned.", amount),
});

export const keys: Shape = { undo: key("The size of the undo store.", undo) };

declare module "../../settings/schema.ts" {
  interface Settings {
    undo?: z.infer<typeof undo>;
  }
}
