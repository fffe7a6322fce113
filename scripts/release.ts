// Writes an archive for each platform, and their checksums, to release/archives.
// Any one machine can build them all, but only a Mac can sign the one for Intel Macs.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { copyFileSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { packages } from "../package-lock.json";
import { compile } from "./binary.ts";
import { licenceNotices } from "./licences.ts";

const PLATFORMS = ["linux-x64", "linux-arm64", "darwin-x64", "darwin-arm64"];
const [ARCHIVES, WORK] = [resolve("release/archives"), resolve("release/work")];
const BUN_NOTICE = `Bun ${process.versions.bun} (MIT), which links JavaScriptCore (LGPL-2) and other libraries.
Their licences, and how to relink it: https://github.com/oven-sh/bun/blob/bun-v${process.versions.bun}/LICENSE.md`;

function digest(algorithm: string, path: string, encoding: "hex" | "base64"): string {
  return createHash(algorithm).update(readFileSync(path)).digest(encoding);
}

/** npm installs only this machine's packages, so another's is fetched here, and held to the lock file. */
function unpack(name: string): string {
  const { version, integrity } = packages[`node_modules/${name}` as "node_modules/bun"];
  const args = ["pack", `${name}@${version}`, "--loglevel=error"];
  const tarball = join(WORK, execFileSync("npm", args, { cwd: WORK, encoding: "utf8" }).trim());
  if (`sha512-${digest("sha512", tarball, "base64")}` !== integrity)
    throw new Error(`${name} is not the package that package-lock.json names.`);
  const folder = join(WORK, "node_modules", name);
  mkdirSync(folder, { recursive: true });
  execFileSync("tar", ["-xzf", tarball, "-C", folder, "--strip-components=1"]);
  return folder;
}

/** Resolves to its line in the list of checksums. */
async function archive(platform: string): Promise<string> {
  const [folder, name] = [join(WORK, platform), `zencode-${platform}.tar.gz`];
  const metafile = await compile({
    outfile: join(folder, "zencode"),
    ripgrep: join(unpack(`@vscode/ripgrep-${platform}`), "bin/rg"),
    target: `bun-${platform}`,
    executablePath: join(unpack(`@oven/bun-${platform.replace("arm64", "aarch64")}`), "bin/bun"),
  });
  copyFileSync("LICENSE", join(folder, "LICENSE"));
  writeFileSync(join(folder, "THIRD-PARTY-LICENSES.txt"), `${BUN_NOTICE}\n\n${licenceNotices(metafile)}\n`);
  const files = ["zencode", "LICENSE", "THIRD-PARTY-LICENSES.txt"];
  // The tar of macOS would add each file's extended attributes, and a `._` file beside it.
  const env = { ...process.env, COPYFILE_DISABLE: "1" };
  execFileSync("tar", ["--no-xattrs", "-czf", join(ARCHIVES, name), "-C", folder, ...files], { env });
  return `${digest("sha256", join(ARCHIVES, name), "hex")}  ${name}\n`;
}

for (const folder of [ARCHIVES, WORK]) {
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
}
let sums = "";
for (const platform of PLATFORMS) sums += await archive(platform);
writeFileSync(join(ARCHIVES, "SHA256SUMS"), sums);
rmSync(WORK, { recursive: true });
process.stdout.write(sums);
