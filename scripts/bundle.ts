import { chmodSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build, type Metafile, type Plugin } from "esbuild";
import { inlinePage } from "./inline-page.ts";

/** Bundled CommonJS libraries call `require` for Node's own modules. */
const REQUIRE =
  'import{createRequire as __createRequire}from"node:module";const require=__createRequire(import.meta.url);';

/** Every run opens every feature, and Node takes longer over many small files than over one large one. */
const eagerFeatures: Plugin = {
  name: "eager-features",
  setup({ onLoad }) {
    onLoad({ filter: /src\/features\/index\.ts$/ }, ({ path }) => {
      const imports: string[] = [];
      const list = readFileSync(path, "utf8").replace(/\bimport\(("[^"]+")\)/g, (_, module: string) => {
        const name = `feature${imports.length}`;
        imports.push(`import * as ${name} from ${module};`);
        return `Promise.resolve(${name})`;
      });
      return { contents: imports.join("") + list, loader: "ts" };
    });
  },
};

/**
 * Writes the command and the SDK to `dist`. Whatever is behind an `import()` gets its own file, read on first use.
 * A CommonJS package that is imported that way has only its `default`.
 */
export async function bundle(): Promise<Metafile> {
  rmSync("dist", { recursive: true, force: true });
  const { metafile } = await build({
    entryPoints: { cli: "src/cli.ts", index: "src/index.ts", experimental: "src/experimental.ts" },
    outdir: "dist",
    chunkNames: "chunks/[name]-[hash]",
    bundle: true,
    splitting: true,
    minify: true,
    format: "esm",
    platform: "node",
    target: "node20",
    mainFields: ["module", "main"],
    external: ["@vscode/ripgrep", "node-llama-cpp"],
    banner: { js: REQUIRE },
    plugins: [inlinePage, eagerFeatures],
    legalComments: "none",
    metafile: true,
    logLevel: "warning",
  });
  writeFileSync("dist/cli.js", `#!/usr/bin/env node\n${readFileSync("dist/cli.js", "utf8")}`);
  chmodSync("dist/cli.js", 0o755);
  return metafile;
}
