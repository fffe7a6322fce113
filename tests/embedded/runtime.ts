import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { RUNTIME_VERSION } from "../../src/models/embedded/choice.ts";
import { IS_BINARY } from "../support/needs.ts";
import { REPO } from "../support/project.ts";

/** The npm build finds the checkout's runtime by itself. The binary would download one. */
export function withRuntime<Project extends { home: string }>(p: Project) {
  if (!IS_BINARY) return p;
  const folder = join(p.home, `.local/share/zencode/models/runtime-${RUNTIME_VERSION}-${process.arch}`);
  mkdirSync(folder, { recursive: true });
  symlinkSync(join(REPO, "node_modules"), join(folder, "node_modules"));
  return p;
}
