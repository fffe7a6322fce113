import type { Paths } from "../../host/paths.ts";
import type { Feature } from "../../kernel/feature.ts";
import type { Tool } from "../../kernel/tool.ts";

export default {
  open({ paths }) {
    const tools = [webFetchTool(paths)];
    return { tools: () => tools };
  },
} satisfies Feature;

function webFetchTool(paths: Paths): Tool<{ url: string }> {
  return {
    name: "web_fetch",
    description: "Fetch a web page as Markdown.",
    parameters: { type: "object", properties: { url: { type: "string" } }, required: ["url"] },
    readOnly: true,
    spellings: { names: { url: "uri link" }, harmless: "prompt" },
    plan: async ({ url }) => (await import("./fetch-page.ts")).plan(paths, url),
  };
}
