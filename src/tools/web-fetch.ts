import type { Tool } from "../core/tool.ts";
import type { Place } from "../host/place.ts";

export function webFetchTool({ place }: { place: Place }): Tool<{ url: string }> {
  return {
    name: "web_fetch",
    description: "Fetch a web page as Markdown.",
    parameters: { type: "object", properties: { url: { type: "string" } }, required: ["url"] },
    readOnly: true,
    repair: ({ url, uri, link }) => ({ url: url ?? uri ?? link }),
    plan: async ({ url }) => (await import("./web/fetch-page.ts")).plan(place, url),
  };
}
