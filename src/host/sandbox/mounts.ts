import { accessSync, constants, rmSync } from "node:fs";
import { delimiter, dirname, join, sep } from "node:path";
import { isFolder, realOrSame, statsOf, succeeds } from "../files.ts";
import { ancestors } from "../git-layout.ts";
import { type Env, isInside } from "../paths.ts";
import { type Access, depth } from "./access.ts";

/** NixOS keeps its programs and drivers here. */
const NEEDED_IN_RUN = ["/run/current-system", "/run/opengl-driver"];

/** What is under a mount: the host's files to read, the same to write, or something else. */
type View = "read" | "write" | "other";
type Mount = { path: string; args: readonly string[]; gives: View; over?: readonly View[] };

interface MountOptions {
  access: Access;
  env: Env;
  home: string;
  tempDir: string;
  /** For each cache folder, the view of it that has a private layer on top. */
  layers: ReadonlyMap<string, string>;
  /** The file to show in the place of a hidden one. */
  substitutes: ReadonlyMap<string, string>;
}

/** Bubblewrap's options for the file system. Deeper paths go on later, so the nearest rule above a path decides. */
export function mountArguments(options: MountOptions): string[] {
  const mounts = wantedMounts(options).sort((a, b) => depth(a.path) - depth(b.path));
  const views = new Map<string, View>();
  const args: string[] = [];
  const done = new Set<string>();
  const emptied: string[] = [];
  for (const { path, args: own, gives, over } of mounts) {
    const above = ancestors(path).find((folder) => views.has(folder));
    const isWanted = !over || over.includes(views.get(above ?? sep) ?? "read");
    if (!isWanted || done.has(own.join("\0"))) continue;
    done.add(own.join("\0"));
    views.set(path, gives);
    args.push(...own);
    if (own[0] === "--tmpfs") emptied.push(path);
  }
  // Last, because mounts inside them need their folders made first.
  return [...args, ...emptied.flatMap((path) => ["--remount-ro", path])];
}

/** For one path, a later mount wins. */
function wantedMounts({ access, env, home, tempDir, layers, substitutes }: MountOptions): Mount[] {
  const present = (paths: readonly string[]): string[] => [...new Set(paths)].filter(statsOf);
  const changeable = (paths: readonly string[]): string[] =>
    present([...new Set(paths)].filter((path) => access.writable.some((folder) => isInside(folder, path))));
  const read = (path: string, over: View): Mount => ({
    path,
    args: ["--ro-bind", path, path],
    gives: "read",
    over: [over],
  });
  const write = (path: string): Mount => ({ path, args: ["--bind", path, path], gives: "write" });
  const hide = (path: string): Mount => ({
    path,
    args: isFolder(path) ? ["--tmpfs", path] : ["--ro-bind", substitutes.get(path) ?? "/dev/null", path],
    gives: "other",
    over: isClosed(path) ? ["write"] : ["read", "write"],
  });
  const programs = programFolders(env);
  const inRun = [...NEEDED_IN_RUN, ...programs].filter((path) => dirname(path).startsWith("/run"));
  const needed = [...access.writable, ...access.visible, realOrSame(home), ...programs];

  return [
    { path: sep, args: ["--ro-bind", sep, sep], gives: "read" },
    { path: "/dev", args: ["--dev", "/dev"], gives: "other" },
    { path: "/proc", args: ["--proc", "/proc"], gives: "other" },
    ...present(["/run"]).map(hide),
    { path: "/tmp", args: ["--bind", tempDir, "/tmp"], gives: "other" },
    ...present(inRun).map((path): Mount => {
      const real = realOrSame(path);
      // Version managers put a link here, from which relative links lead on.
      return isInside("/run", real) ? read(path, "other") : { ...read(path, "other"), args: ["--symlink", real, path] };
    }),
    ...present([...topsInTmp(needed, tempDir), realOrSame("/etc/resolv.conf"), ...access.visible]).map((path) =>
      read(path, "other"),
    ),
    ...present(access.writable).map(write),
    ...[...layers].map(
      ([path, view]): Mount => ({ path, args: ["--bind", view, path], gives: "read", over: ["read"] }),
    ),
    ...changeable(access.pinned)
      .filter(isFolder)
      .map((path): Mount => ({ ...write(path), over: ["write"] })),
    ...changeable(access.readOnly).map((path) => read(path, "write")),
    ...present(access.hidden).map(hide),
  ];
}

/** Another user's file that this one cannot read, such as /etc/shadow, needs no mount, and each slows every command. */
function isClosed(path: string): boolean {
  const stats = statsOf(path);
  return !!stats?.isFile() && stats.uid !== process.getuid?.() && !succeeds(() => accessSync(path, constants.R_OK));
}

/**
 * The folders directly under the host's `/tmp` that hold something needed. Each is shown whole, so that its place in
 * the private `/tmp` is a single mount point, which a command cannot swap for a link.
 */
function topsInTmp(paths: readonly string[], tempDir: string): string[] {
  const names = new Set(paths.flatMap((path) => nameInTmp(path) ?? []));
  for (const name of names) {
    if (statsOf(join(tempDir, name))?.isSymbolicLink()) rmSync(join(tempDir, name));
  }
  return [...names].map((name) => join("/tmp", name));
}

export function nameInTmp(path: string): string | undefined {
  return /^\/tmp\/([^/]+)/.exec(path)?.[1];
}

export function programFolders(env: Env): string[] {
  return (env.PATH ?? "").split(delimiter).filter((folder) => folder.startsWith(sep));
}
