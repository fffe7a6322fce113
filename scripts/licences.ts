import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Metafile } from "esbuild";

/** The licence of each package whose code is in the bundle. */
export function licenceNotices({ inputs }: Pick<Metafile, "inputs">): string {
  const folders = Object.keys(inputs).flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []);
  return [...new Set(folders)]
    .sort()
    .map(noticeFor)
    .join(`\n\n${"-".repeat(80)}\n\n`);
}

function noticeFor(folder: string): string {
  const manifest = JSON.parse(readFileSync(join(folder, "package.json"), "utf8")) as Record<string, string>;
  const texts = readdirSync(folder)
    .filter((name) => /^(licen[cs]e|notice)/i.test(name))
    .map((name) => readFileSync(join(folder, name), "utf8").trim());
  return [`${manifest.name} ${manifest.version} (${manifest.license})`, ...texts].join("\n\n");
}
