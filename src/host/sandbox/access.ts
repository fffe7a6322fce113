import { join, resolve } from "node:path";
import { entriesOf, isFolder, realOrSame, statsOf } from "../files.ts";
import {
  ancestors,
  checkoutOf,
  commonFolderOf,
  GIT_CONTROLS,
  gitFolderOf,
  gitFoldersIn,
  hookFolders,
  ownedGitFolder,
} from "../git-layout.ts";
import { isInside, withHome } from "../paths.ts";
import { isSecretName, protectedPaths, secretPaths } from "../protected-paths.ts";
import type { Confinement, SandboxOptions } from "./sandbox.ts";
import type { Findings } from "./scan.ts";

/** What one command may touch, as real paths, for either system's sandbox to enforce. The rest can only be read. */
export interface Access {
  writable: string[];
  /** Can be read even where a folder above is hidden. */
  visible: string[];
  /** Cannot be changed even where a folder above is writable. */
  readOnly: string[];
  hidden: string[];
  /** The hidden files that are known by their name, which git may come across. */
  secretFiles: string[];
  /** Folders that cannot be renamed or removed, since that would carry off what is protected in them. */
  pinned: string[];
}

export function accessFor(options: SandboxOptions, found: Findings, confinement: Confinement): Access {
  const { paths, tempDir, outputDir } = options;
  const { workspace, checkouts } = found;
  const here = { ...paths, workspace };
  const expand = (path: string): string => resolve(paths.workspace, withHome(paths.home, path));
  const absolute = (paths: readonly string[] = []): string[] => paths.map(expand).map(realOrSame);
  // A path in the workspace is writable already, and a command could make it a link to anywhere.
  const added = options.writable.filter((path) => !isInside(paths.workspace, expand(path)));
  const outer = checkoutOf(workspace);
  const ownGit = outer && ownedGitFolder(outer);
  const project = [workspace, ...(ownGit ? [ownGit] : []), ...absolute(added)];
  const extraReadOnly = absolute(confinement.readOnly);

  const notWorkspace = (path: string): boolean => path !== workspace;
  const listedReadOnly = [...protectedPaths(here).filter(notWorkspace), ...extraReadOnly];
  const listedHidden = [...secretPaths(paths).filter(notWorkspace), ...absolute(confinement.hidden)];
  // `git add -A` in a subfolder, and most programs that load `.env`, also look further up.
  const above = ancestors(workspace).filter((folder) => outer && folder !== workspace && isInside(outer, folder));
  const secretFiles = [...found.secrets, ...above.flatMap(secretsIn)].map(realOrSame).filter((path) => !isFolder(path));
  const dotGits = checkouts.map((checkout) => join(checkout, ".git"));
  const controls = gitFoldersOf(checkouts).flatMap((folder) => GIT_CONTROLS.map((name) => join(folder, name)));

  return {
    writable: [tempDir, ...(confinement.readOnlyWorkspace ? [] : project)],
    visible: [outputDir, ...extraReadOnly, ...(confinement.readOnlyWorkspace ? project : [])],
    readOnly: [
      ...listedReadOnly,
      ...[...controls, ...found.settings].map(realOrSame),
      ...dotGits.filter((path) => statsOf(path)?.isFile()),
      ...checkouts.flatMap(hookFolders).filter(notWorkspace),
    ],
    hidden: [...listedHidden, ...secretFiles],
    secretFiles,
    pinned: [...dotGits, ...[...listedReadOnly, ...listedHidden].flatMap((path) => ancestors(path).slice(1))],
  };
}

export function gitFoldersOf(checkouts: readonly string[]): string[] {
  const tops = new Set(checkouts.map(gitFolderOf).flatMap((folder) => [folder, commonFolderOf(folder)]));
  return [...new Set([...tops].filter(isFolder).flatMap(gitFoldersIn))];
}

function secretsIn(folder: string): string[] {
  return entriesOf(folder).flatMap(({ name }) => (isSecretName(name) ? [join(folder, name)] : []));
}
