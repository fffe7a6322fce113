import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { type BuildOptions, build, type Metafile, transform } from "esbuild";
import { eagerFeatures } from "./eager-features.ts";
import { inlinePage } from "./inline-page.ts";

const ENTRY = "src/cli.ts";
/** Each of these shares one file with all that it imports, since a start would otherwise read some eighty. */
const STARTS = [ENTRY, "src/agent/agent.ts"];

/** Bundled CommonJS libraries call `require` for Node's own modules, and we `getBuiltinModule`, which Node 21 to 22.2 lack. */
const REQUIRE =
  'import{createRequire as __createRequire}from"node:module";const require=__createRequire(import.meta.url);process.getBuiltinModule??=require;';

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

/** Each chunk is made a function, and each file an object of them, for scripts/launcher.cjs to call. */
async function bundleCommand(): Promise<Metafile> {
  const outdir = "dist/command";
  // The launcher knows a chunk by this form. With `[name]`, one may have an empty name.
  const names = { entryNames: "chunk-[hash]", chunkNames: "chunk-[hash]" };
  const { outputFiles, metafile } = await build({
    ...SHARED,
    ...names,
    entryPoints: [ENTRY],
    outdir,
    metafile: true,
    write: false,
  });
  const nameOf = (path: string): string => `./${basename(path)}`;
  const chunkOf = (source: string): string =>
    Object.keys(metafile.outputs).find((path) => metafile.outputs[path]?.entryPoint === source) ?? source;
  const homes: Record<string, string> = {};
  function gather(chunk: string, home: string): void {
    if (homes[nameOf(chunk)]) return;
    homes[nameOf(chunk)] = nameOf(home);
    for (const { path, kind, external } of metafile.outputs[chunk]?.imports ?? [])
      if (kind === "import-statement" && !external) gather(path, home);
  }
  for (const chunk of STARTS.map(chunkOf)) gather(chunk, chunk);

  const files = new Map<string, string>();
  for (const { path, text } of outputFiles) {
    const { code } = await transform(text, {
      format: "cjs",
      platform: "node",
      minify: true,
      supported: { "dynamic-import": false },
      define: { "import.meta": "__meta" },
    });
    const home = homes[nameOf(path)] ?? nameOf(path);
    files.set(home, `${files.get(home) ?? ""}"${nameOf(path)}":function(module,require,__meta){"use strict";${code}},`);
  }
  mkdirSync(outdir, { recursive: true });
  for (const [name, functions] of files) writeFileSync(join(outdir, name), `({${functions}})`);
  const launcher = readFileSync("scripts/launcher.cjs", "utf8")
    .replace("./ENTRY", nameOf(chunkOf(ENTRY)))
    .replace("HOMES = {}", `HOMES = ${JSON.stringify(homes)}`);
  writeFileSync("dist/cli.cjs", launcher, { mode: 0o755 });
  // The package's `bin` is the other, which spares Node its ES module loader.
  writeFileSync("dist/cli.js", '#!/usr/bin/env node\nimport "./cli.cjs";\n', { mode: 0o755 });
  return metafile;
}
