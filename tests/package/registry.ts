import { spawn } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { serve } from "../embedded/hub.ts";
import { REPO } from "../support/project.ts";

const read = (...path) => JSON.parse(readFileSync(join(REPO, ...path), "utf8"));

/** An npm registry on loopback, which holds the packages that this checkout has installed. */
export async function startRegistry() {
  const folders = Object.keys(read("package-lock.json").packages).filter((folder) => existsSync(join(REPO, folder)));
  const state = { isDown: false, sent: [] as string[] };
  const server = await serve(({ url = "" }, response) => {
    const name = decodeURIComponent(url.slice(1));
    const folder = folders.find((one) => name === `${one}.tgz`);
    if (folder) {
      state.sent.push(basename(folder));
      // llama.cpp's sources are most of the runtime's size, and are never read.
      const args = ["-czf", "-", "--exclude=node_modules", "--exclude=*.bundle", basename(folder)];
      return spawn("tar", args, { cwd: join(REPO, dirname(folder)) }).stdout.pipe(response);
    }
    const versions = folders
      .filter((one) => one.endsWith(`node_modules/${name}`))
      .map((one) => ({ ...read(one, "package.json"), dist: { tarball: `${server.url}/${one}.tgz` } }));
    if (state.isDown || versions.length === 0) return response.writeHead(state.isDown ? 403 : 404).end();
    const listed = Object.fromEntries(versions.map((manifest) => [manifest.version, manifest]));
    return response.end(JSON.stringify({ name, "dist-tags": { latest: versions[0].version }, versions: listed }));
  });
  return Object.assign(state, server);
}
