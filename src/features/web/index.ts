import type { Feature } from "../../kernel/feature.ts";
import type { Tool } from "../../kernel/tool.ts";

export default {
  open({ paths }) {
    const tool: Tool<{ url: string }> = {
      name: "web_fetch",
      description: "Fetch a web page as Markdown.",
      parameters: { type: "object", properties: { url: { type: "string" } }, required: ["url"] },
      readOnly: true,
      spellings: { names: { url: "uri link" }, harmless: "prompt" },
      plan: async ({ url }) => (await import("./fetch-page.ts")).plan(paths, url),
    };
    return { tools: () => [tool] };
  },
} satisfies Feature;
