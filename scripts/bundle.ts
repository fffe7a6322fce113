import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { type BuildOptions, build, type Metafile, type Plugin, transform } from "esbuild";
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

const SHARED: BuildOptions = {
  bundle: true,
  splitting: true,
  minify: true,
  format: "esm",
  platform: "node",
  target: "node20",
  mainFields: ["module", "main"],
  external: ["@vscode/ripgrep", "node-llama-cpp"],
  plugins: [inlinePage, eagerFeatures],
  legalComments: "none",
  logLevel: "warning",
};

/**
 * Writes the command and the SDK to `dist`. Whatever is behind an `import()` gets its own file, read on first use.
 * A CommonJS package that is imported that way has only its `default`.
 */
export async function bundle(): Promise<Metafile> {
  rmSync("dist", { recursive: true, force: true });
  const [metafile] = await Promise.all([
    bundleCommand(),
    build({
      ...SHARED,
      entryPoints: ["src/index.ts", "src/experimental.ts"],
      outdir: "dist",
      chunkNames: "chunks/[name]-[hash]",
      banner: { js: REQUIRE },
    }),
  ]);
  return metafile;
}

/** Each chunk is made a function, for scripts/launcher.cjs to call. */
async function bundleCommand(): Promise<Metafile> {
  const outdir = "dist/command";
  // The launcher knows a chunk by this form. With `[name]`, one may have an empty name.
  const names = { entryNames: "chunk-[hash]", chunkNames: "chunk-[hash]" };
  const entryPoints = ["src/cli.ts"];
  const { outputFiles, metafile } = await build({
    ...SHARED,
    ...names,
    entryPoints,
    outdir,
    metafile: true,
    write: false,
  });
  mkdirSync(outdir, { recursive: true });
  await Promise.all(
    outputFiles.map(async ({ path, text }) => {
      const { code } = await transform(text, {
        format: "cjs",
        platform: "node",
        minify: true,
        supported: { "dynamic-import": false },
        define: { "import.meta": "__meta" },
      });
      writeFileSync(path, `(function(module,require,__meta){"use strict";${code}})`);
    }),
  );
  const [entry = ""] =
    Object.entries(metafile.outputs).find(([, { entryPoint }]) => entryPoint === entryPoints[0]) ?? [];
  const launcher = readFileSync("scripts/launcher.cjs", "utf8").replace("ENTRY", basename(entry));
  writeFileSync("dist/cli.cjs", launcher, { mode: 0o755 });
  // The package's `bin` is the other, which spares Node its ES module loader.
  writeFileSync("dist/cli.js", '#!/usr/bin/env node\nimport "./cli.cjs";\n', { mode: 0o755 });
  return metafile;
}
