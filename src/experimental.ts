// The types for extensions. Until this entry has another name, they may change in any release.

export type { CustomTool, ToolDefinition } from "./kernel/custom-tool.ts";
export type { Command, Extension, ExtensionHost, Loop, Opinion, Parts, Proposal, Ui } from "./kernel/extension.ts";
