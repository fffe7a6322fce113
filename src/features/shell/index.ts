import type { Tool } from "../../kernel/tool.ts";
import { type BashNeeds, bashTool } from "./bash.ts";
import { jobTool } from "./job.ts";

export function shellTools(needs: BashNeeds): Tool[] {
  return [bashTool(needs), jobTool(needs)];
}
