import * as z from "zod/mini";
import { key, type Shape, text } from "../../settings/schema.ts";

const webSearch = z.strictObject({
  service: key("Used where the model's vendor has no search.", z.enum(["searxng", "brave"])),
  url: key("The service's address. SearXNG needs one.", text),
  hosted: key("False leaves the vendor's search unused.", z.boolean()),
});

export const keys: Shape = { webSearch: key("Where web_search looks.", webSearch) };

declare module "../../settings/schema.ts" {
  interface Settings {
    webSearch?: z.infer<typeof webSearch>;
  }
}
