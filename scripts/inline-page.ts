import { pageAssets } from "../src/apps/inspect/assets.ts";

type Loaded = { contents: string; loader: "ts" };
interface PluginBuilder {
  onLoad(match: { filter: RegExp }, load: () => Promise<Loaded>): void;
}

/** For esbuild and Bun alike: compiles the script and style of the inspect page, and puts them in as strings. */
export const inlinePage = {
  name: "inline the inspect page",
  setup(build: PluginBuilder): void {
    build.onLoad({ filter: /apps\/inspect\/assets\.ts$/ }, async () => ({
      contents: `export const pageAssets = async () => (${JSON.stringify(await pageAssets())});`,
      loader: "ts",
    }));
  },
};
