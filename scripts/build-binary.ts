// Runs on Bun.
import { rgPath } from "@vscode/ripgrep";
import { dependencies } from "../package.json";
import { inlinePage } from "./inline-page.ts";

interface PluginBuilder {
  onLoad(match: { filter: RegExp }, load: () => { contents: string; loader: "ts" }): void;
}
declare const Bun: { build(options: Record<string, unknown>): Promise<unknown> };

const EMBEDDED_RIPGREP = `
  import embedded from ${JSON.stringify(rgPath)} with { type: "file" };
  import { unpackRipgrep } from "./ripgrep-unpack.ts";
  export const ripgrepPath = async (place) => unpackRipgrep(place, embedded, "${dependencies["@vscode/ripgrep"]}");`;

await Bun.build({
  entrypoints: ["src/cli.ts"],
  target: "bun",
  format: "esm",
  splitting: true,
  minify: true,
  bytecode: true,
  external: ["node-llama-cpp"],
  compile: {
    outfile: "release/zencode",
    // Otherwise the binary would run the current folder's bunfig.toml preload, and load all of its .env.
    autoloadBunfig: false,
    autoloadDotenv: false,
    // Most of an agent's code runs once a step, and never repays being optimised. Hot loops still are.
    jitPolicy: 10,
  },
  plugins: [
    inlinePage,
    {
      name: "embed ripgrep",
      setup(build: PluginBuilder): void {
        build.onLoad({ filter: /host\/ripgrep-path\.ts$/ }, () => ({ contents: EMBEDDED_RIPGREP, loader: "ts" }));
      },
    },
  ],
});
