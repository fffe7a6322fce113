import { basename, dirname, join, sep } from "node:path";
import { entriesOf, isFolder, realOrSame, smallText, statsOf } from "../files.ts";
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
import { absolutePath, isInside, type Paths } from "../paths.ts";
import { isSecretName, protectedPaths, secretPaths, settingsIn, usersSecrets } from "../protected-paths.ts";
import { GIT_CONFIGS } from "./git-config.ts";
import type { Confinement, SandboxOptions } from "./sandbox.ts";
import type { Findings } from "./scan.ts";
import type { SecretFile } from "./substitutes.ts";
import { snapshot } from "./tracked.ts";

/** What one command may touch, as real paths, for either system's sandbox to enforce. The rest can only be read. */
export interface Access {
  writable: string[];
  /** Can be read even where a folder above is hidden. */
  visible: string[];
  /** Cannot be changed even where a folder above is writable. */
  readOnly: string[];
  /** Protected, but git must be able to write them, so they are checked after the command. */
  checked: string[];
  hidden: string[];
  /** Folders that cannot be renamed or removed, since that would carry off what is protected in them. */
  pinned: string[];
}

/** `secretFiles` are those of the files in `found.secrets` that hold more than git does. */
export function accessFor(
  options: SandboxOptions,
  found: Findings,
  secretFiles: readonly SecretFile[],
  confinement: Confinement,
): Access {
  const { paths, tempDir, outputDir } = options;
  const { workspace } = found;
  const here = { ...paths, workspace };
  const absolute = (given: readonly string[] = []): string[] =>
    given.map((path) => realOrSame(absolutePath(paths, path)));
  const outer = checkoutOf(workspace);
  const ownGit = outer && ownedGitFolder(outer);
  const added = workspace === paths.workspace ? paths.addedDirs : [];
  const project = [workspace, ...(ownGit ? [ownGit] : []), ...added, ...alsoWritable(options)];
  const extraReadOnly = absolute(confinement.readOnly);

  const secrets = secretFiles.map(({ path }) => path);
  const granted = grantedFiles(here, found, confinement.secrets ?? []);
  const harmless = found.secrets.filter((path) => !secrets.includes(path)).map(realOrSame);
  const isHidden = (path: string): boolean => !granted.includes(path) && !harmless.includes(path);
  const listedHidden = [
    ...secretPaths(paths).filter((path) => path !== workspace && isHidden(path)),
    ...absolute(confinement.hidden),
  ];

  const { readOnlyWorkspace, git = false } = confinement;
  // On Linux such a command can write only folders of our own. On macOS it shares /tmp, where anything may be.
  const { readOnly, checked, pinned }: Protection =
    readOnlyWorkspace && process.platform === "linux"
      ? { readOnly: [], checked: [], pinned: [] }
      : protectionOf(here, found, project, git && !readOnlyWorkspace);
  return {
    writable: [tempDir, ...(readOnlyWorkspace ? [] : project)],
    visible: [outputDir, ...granted, ...extraReadOnly, ...(readOnlyWorkspace ? project : [])],
    readOnly: [...extraReadOnly, ...readOnly],
    checked,
    hidden: [...listedHidden, ...secrets.map(realOrSame).filter((path) => isHidden(path) && !isFolder(path))],
    pinned: [...pinned, ...foldersAbove([...extraReadOnly, ...listedHidden])],
  };
}

type Protection = Pick<Access, "readOnly" | "checked" | "pinned">;

/** Keeps a command from what makes programs run: settings, hooks and git's config. */
function protectionOf(paths: Paths, found: Findings, project: readonly string[], gitWrites: boolean): Protection {
  const { workspace, checkouts } = found;
  const notWorkspace = (path: string): boolean => path !== workspace;
  const gitFolders = gitFoldersOf(checkouts);
  const controls = gitFolders.flatMap((folder) => GIT_CONTROLS.map((name) => realOrSame(join(folder, name))));
  const settings = [...found.settings, ...settingsIn(workspace)].map(realOrSame);
  const hooks = checkouts.flatMap(hookFolders).filter(notWorkspace);
  const isInWorkTree = (path: string): boolean =>
    project.some((folder) => isInside(folder, path)) && !gitFolders.some((folder) => isInside(folder, path));
  const checked = gitWrites
    ? [
        ...gitFolders.flatMap((folder) => GIT_CONFIGS.map((name) => join(folder, name))).filter(isSmall),
        ...new Set([...settings, ...hooks].filter((path) => isInWorkTree(path) && snapshot(path))),
      ]
    : [];
  const isMounted = (path: string): boolean => !checked.some((root) => isInside(root, path));
  const listed = protectedPaths(paths).filter(notWorkspace).filter(isMounted);
  const dotGits = checkouts.map((checkout) => join(checkout, ".git"));
  return {
    readOnly: [
      ...listed,
      ...[...controls, ...settings, ...hooks].filter(isMounted),
      ...dotGits.filter((path) => statsOf(path)?.isFile()),
    ],
    checked,
    pinned: [
      ...dotGits,
      ...foldersAbove(listed),
      ...hooks.filter((path) => !isMounted(path)).flatMap((path) => ancestors(checkoutOf(path) ?? workspace)),
    ],
  };
}

function foldersAbove(paths: readonly string[]): string[] {
  return [...new Set(paths.map(dirname))].flatMap(ancestors);
}

/** A config that could not be read back is never opened. */
function isSmall(config: string): boolean {
  return !statsOf(config)?.size || smallText(config) !== "";
}

/** The real paths of `sandbox.writable`. One in the workspace is writable already, and could be made a link to anywhere. */
export function alsoWritable({ paths, writable }: SandboxOptions): string[] {
  return writable
    .map((path) => absolutePath(paths, path))
    .filter((path) => !isInside(paths.workspace, path))
    .map(realOrSame);
}

/** A command can make `.env` a link, so a link in the project never opens a secret that has a name of its own. */
function grantedFiles(paths: Paths, found: Findings, names: readonly string[]): string[] {
  const ours = [paths.configDir, paths.dataDir];
  return names.flatMap((name) => {
    const path = absolutePath(paths, name);
    const real = realOrSame(path);
    const isLinked = real !== path && (isInside(paths.workspace, path) || found.secrets.includes(path));
    const closed = isLinked ? [...usersSecrets(paths), ...found.secrets] : ours.map(realOrSame);
    const isClosed = closed.some((folder) => isInside(folder, real) && !isInside(folder, paths.workspace));
    return statsOf(real)?.isFile() && !isClosed ? [real] : [];
  });
}

export function gitFoldersOf(checkouts: readonly string[]): string[] {
  const tops = new Set(checkouts.map(gitFolderOf).flatMap((folder) => [folder, commonFolderOf(folder)]));
  return [...new Set([...tops].filter(isFolder).flatMap(gitFoldersIn))];
}

/** `git add -A` in a subfolder, and most programs that load `.env`, also look further up in the checkout. */
export function secretsAbove(workspace: string): string[] {
  const outer = checkoutOf(workspace);
  const above = ancestors(workspace).filter((folder) => outer && folder !== workspace && isInside(outer, folder));
  const paths = above.flatMap((folder) => entriesOf(folder).map(({ name }) => join(folder, name)));
  return paths.filter((path) => isSecretName(basename(path)) && !isFolder(path));
}

/** Of two rules for one file, that of the deeper path decides. */
export function depth(path: string): number {
  return path === sep ? 0 : path.split(sep).length;
}
