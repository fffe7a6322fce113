import { join } from "node:path";
import { namesIn } from "../../host/files.ts";
import type { Feature } from "../../kernel/feature.ts";
import { inventory, shortPath } from "../../settings/findings.ts";
import type { Project } from "../../settings/load.ts";

declare module "../../settings/schema.ts" {
  interface Settings {
    /** No file can set this. By path: those of `-e`, and the project's, each with a digest of its code for trust. */
    extensions?: Readonly<Record<string, string>>;
  }
}

export default {
  async open(host) {
    const files = filesOf(host);
    return files.length > 0 ? (await import("./load.ts")).openExtensions(host, files) : [];
  },
  async projectSettings(paths, warn) {
    const files = filesIn(join(paths.workspace, ".zencode"));
    if (files.length === 0) return undefined;
    return { extensions: (await import("./load.ts")).digestsOf(paths, files, warn) };
  },
  doctor: {
    Extensions(project) {
      const names = filesOf(project).map((file) => shortPath(project.paths, file));
      return inventory(names, [], "they go in .zencode/extensions/");
    },
  },
} satisfies Feature;

/** The user's own come first, and so stand outside the project's. */
function filesOf({ paths, settings }: Project): string[] {
  return [...new Set([...filesIn(paths.configDir), ...Object.keys(settings.extensions ?? {})])];
}

function filesIn(base: string): string[] {
  const folder = join(base, "extensions");
  return namesIn(folder)
    .filter((name) => /^[^.].*(?<!\.d)\.(ts|js|mjs)$/i.test(name))
    .sort()
    .map((name) => join(folder, name));
}
