import type { Tool } from "../core/tool.ts";
import type { Shell } from "../host/shell.ts";

export function shellTools(_needs: { shell: Shell }): Tool[] {
  return [];
}
