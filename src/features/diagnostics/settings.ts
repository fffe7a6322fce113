import * as z from "zod/mini";
import { key, list, type Shape, text } from "../../settings/schema.ts";

const languageServer = z.strictObject({
  command: z
    .array(text)
    .check(z.minLength(1))
    .register(z.globalRegistry, { description: "The program and its arguments." }),
  extensions: key("The files that it checks, such as .rb.", list),
  languageId: key("What the server calls the language. By default this entry's name.", text),
});

export type LanguageServer = z.infer<typeof languageServer>;

const languageServers = z.record(z.string(), z.union([z.literal(false), languageServer]));

export const keys: Shape = { languageServers: key("By language. False turns a built-in one off.", languageServers) };

declare module "../../settings/schema.ts" {
  interface Settings {
    languageServers?: z.infer<typeof languageServers>;
  }
}
