import * as z from "zod/mini";
import { amount, key, type Shape } from "../../settings/schema.ts";

const undo = z.strictObject({
  maxFileMb: key("The largest file that it copies. By default 20.", amount),
  maxStoreMb: key("Past this, the oldest data is pruned. By default 1024.", amount),
});

export const keys: Shape = { undo: key("The size of the undo store.", undo) };

declare module "../../settings/schema.ts" {
  interface Settings {
    undo?: z.infer<typeof undo>;
  }
}
