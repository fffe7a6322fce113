import { type Feature, type FeatureLoop, perLoop } from "../../kernel/feature.ts";
import type { WebSearch } from "../../kernel/model.ts";
import type { Tool } from "../../kernel/tool.ts";

export default {
  open(host) {
    const { service, hosted = true } = host.settings.webSearch ?? {};
    const fetchTool: Tool<{ url: string }> = {
      name: "web_fetch",
      description: "Fetch a web page as Markdown.",
      parameters: { type: "object", properties: { url: { type: "string" } }, required: ["url"] },
      readOnly: true,
      spellings: { names: { url: "uri link" }, harmless: "prompt" },
      plan: async ({ url }) => (await import("./fetch-page.ts")).plan(host.paths, url),
    };
    const hostedOf = (loop: FeatureLoop): WebSearch | undefined => (hosted ? loop.model().search : undefined);
    const searchTool = perLoop(
      (loop): Tool<{ query: string }> => ({
        name: "web_search",
        description: "Search the web.",
        parameters: { type: "object", properties: { query: { type: "string" } }, required: ["query"] },
        readOnly: true,
        spellings: { names: { query: "q search_query search_term" } },
        plan: async ({ query }) => (await import("./search.ts")).plan(host, loop, hostedOf(loop), query),
      }),
    );
    return { tools: (loop) => (service || hostedOf(loop) ? [fetchTool, searchTool(loop)] : [fetchTool]) };
  },
  settings: () => import("./settings.ts"),
} satisfies Feature;
