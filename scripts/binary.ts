// Runs on Bun.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { rgPath } from "@vscode/ripgrep";
import type { Metafile } from "esbuild";
import { dependencies } from "../package.json";
import { eagerFeatures } from "./eager-features.ts";
import { inlinePage } from "./inline-page.ts";
import { profileOf } from "./profile-binary.ts";

interface PluginBuilder {
  onLoad(match: { filter: RegExp }, load: () => { contents: string; loader: "ts" }): void;
}
declare const Bun: { build(options: Record<string, unknown>): Promise<{ metafile: Metafile }> };

/** `ripgrep` is the program to put inside. Without `target` and that platform's Bun, it is for this machine. */
interface Binary {
  outfile: string;
  ripgrep: string;
  target?: string;
  executablePath?: string;
}

let profile: Promise<string> | undefined;

/** The code that a usual run needs is put together, which saves a tenth of its memory. A first build shows what that is. */
export async function compile(binary: Binary): Promise<Metafile> {
  profile ??= recordProfile();
  return build(binary, [await profile]);
}

async function recordProfile(): Promise<string> {
  // Not in /tmp, where some systems let nothing run.
  mkdirSync("release", { recursive: true });
  const folder = mkdtempSync(resolve("release/profile-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  const outfile = join(folder, "zencode");
  await build({ outfile, ripgrep: rgPath }, null);
  return profileOf(outfile, folder);
}

async function build({ ripgrep, ...output }: Binary, bytecodeOrder: string[] | null): Promise<Metafile> {
  const contents = `
    import embedded from ${JSON.stringify(ripgrep)} with { type: "file" };
    import { unpackRipgrep } from "./ripgrep-unpack.ts";
    export const ripgrepPath = async (place) => unpackRipgrep(place, embedded, "${dependencies["@vscode/ripgrep"]}");`;
  const { metafile } = await Bun.build({
    entrypoints: ["src/cli.ts"],
    target: "bun",
    format: "esm",
    splitting: true,
    minify: true,
    bytecode: true,
    metafile: true,
    compile: {
      ...output,
      bytecodeOrder,
      // Otherwise the binary would run the current folder's bunfig.toml preload, and load all of its .env.
      autoloadBunfig: false,
      autoloadDotenv: false,
      // The embedded model's runtime and the packages of extensions are loaded from disk, by their `exports`.
      autoloadPackageJson: true,
      // Most of an agent's code runs once a step, and never repays being optimised. Hot loops still are.
      jitPolicy: 1000,
    },
    plugins: [
      inlinePage,
      eagerFeatures,
      {
        // What the entry imports is in no other chunk, so a start then links six of them and not forty.
        name: "eager agent",
        setup(build: PluginBuilder): void {
          const entry = `import "./agent/agent.ts";${readFileSync("src/cli.ts", "utf8")}`;
          build.onLoad({ filter: /src\/cli\.ts$/ }, () => ({ contents: entry, loader: "ts" }));
        },
      },
      {
        name: "embed ripgrep",
        setup(build: PluginBuilder): void {
          build.onLoad({ filter: /host\/ripgrep-path\.ts$/ }, () => ({ contents, loader: "ts" }));
        },
      },
    ],
  });
  // For an Intel Mac, Bun leaves its own signature in place, which no longer matches the file.
  if (process.platform === "darwin" && !output.target?.includes("linux"))
    execFileSync("codesign", ["--force", "--sign", "-", output.outfile]);
  return metafile;
}
