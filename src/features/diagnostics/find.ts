import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { entriesOf, findProgram, realOrSame, smallText, statsOf } from "../../host/files.ts";
import { ancestors, checkoutOf } from "../../host/git-layout.ts";
import { isInside, type Paths, withHome } from "../../host/paths.ts";
import type { Finder, Language } from "./languages.ts";

const ENVIRONMENTS = [".venv", "venv"];
const PROGRAM_FOLDERS = ["node_modules/.bin", ...ENVIRONMENTS.map((name) => `${name}/bin`)];

/** From `folder` up to the top of the repository, where a monorepo keeps its packages. */
function projectFolders({ workspace }: Paths, folder: string): string[] {
  const top = checkoutOf(workspace) ?? workspace;
  return ancestors(folder).filter((above) => isInside(top, above));
}

/** It only looks at files, and runs nothing. */
export function finderFor(paths: Paths, folder: string, tempDir: string): Finder {
  const inProject = (wanted: readonly string[]): string | undefined =>
    projectFolders(paths, folder)
      .flatMap((above) => wanted.map((path) => join(above, path)))
      .find(existsSync);

  return {
    tempDir,
    python: () => inProject(ENVIRONMENTS.map((name) => `${name}/bin/python`)),
    program(name) {
      if (!name.includes("/"))
        return inProject(PROGRAM_FOLDERS.map((bin) => join(bin, name))) ?? findProgram(paths, name);
      const path = resolve(paths.workspace, withHome(paths.home, name));
      return existsSync(path) ? path : undefined;
    },
    typescriptVersion(tsc) {
      // npm links to the package's own file, and pnpm writes a script beside the package.
      const homes = [join(dirname(tsc), "../typescript"), join(dirname(realOrSame(tsc)), "..")];
      const manifest = homes.map((home) => smallText(join(home, "package.json"))).find(Boolean);
      return Number(/"version":\s*"(\d+)/.exec(manifest ?? "")?.[1]);
    },
  };
}

/** Changes when packages are installed, which undo does not record and so no server is told of. */
export function packagesStamp(paths: Paths, folder: string, { name, manifests }: Language): string {
  const files = projectFolders(paths, folder).flatMap((above) => {
    const libraries = name === "python" ? ENVIRONMENTS.map((environment) => join(above, environment, "lib")) : [];
    const sites = libraries.flatMap((lib) => entriesOf(lib).map((entry) => join(lib, entry.name, "site-packages")));
    return [...manifests.map((manifest) => join(above, manifest)), ...sites];
  });
  return files.map((path) => statsOf(path)?.mtimeMs).join();
}
