import type { Feature } from "../kernel/feature.ts";

/** Every built-in feature, under its name in settings. The first is the outermost: see `Parts` in kernel/extension.ts. */
export const FEATURES: Readonly<Record<string, () => Promise<{ default: Feature }>>> = {
  extensions: () => import("./extensions/index.ts"),
  setups: () => import("./setups/index.ts"),
  verify: () => import("./verify/index.ts"),
  hooks: () => import("./hooks/index.ts"),
  coach: () => import("./coach/index.ts"),
  limits: () => import("./limits/index.ts"),
  instructions: () => import("./instructions/index.ts"),
  skills: () => import("./skills/index.ts"),
  review: () => import("./review/index.ts"),
  files: () => import("./files/index.ts"),
  shell: () => import("./shell/index.ts"),
  subagents: () => import("./subagents/index.ts"),
  todo: () => import("./todo/index.ts"),
  questions: () => import("./questions/index.ts"),
  web: () => import("./web/index.ts"),
  mcp: () => import("./mcp/index.ts"),
  diagnostics: () => import("./diagnostics/index.ts"),
  undo: () => import("./undo/index.ts"),
  snapshot: () => import("./snapshot/index.ts"),
  compaction: () => import("./compaction/index.ts"),
  modes: () => import("./modes/index.ts"),
  retry: () => import("./retry/index.ts"),
};
