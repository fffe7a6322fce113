import { readFileSync } from "node:fs";
import type { Plugin } from "esbuild";

/** Every run opens every feature, and many small chunks take longer to load than one large one. */
export const eagerFeatures: Plugin = {
  name: "eager-features",
  setup(build) {
    build.onLoad({ filter: /src\/features\/index\.ts$/ }, ({ path }) => {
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
