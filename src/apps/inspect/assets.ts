// Both builds replace this file with what it returns (scripts/inline-page.ts), so esbuild is not shipped.
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

export type PageAssets = { script: string; style: string };

export async function pageAssets(): Promise<PageAssets> {
  const [script, style] = await Promise.all([compiled("page/main.ts"), compiled("page/style/page.css")]);
  return { script, style };
}

async function compiled(entry: string): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [fileURLToPath(new URL(entry, import.meta.url))],
    bundle: true,
    minify: true,
    write: false,
  });
  return outputFiles.map(({ text }) => text).join("");
}
