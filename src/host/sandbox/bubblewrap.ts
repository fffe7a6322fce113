import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { remembered } from "../../util/remembered.ts";
import { findProgram, realOrSame, statsOf } from "../files.ts";
import { isInside } from "../paths.ts";
import { alsoWritable } from "./access.ts";
import { mountArguments, nameInTmp, programFolders } from "./mounts.ts";
import { Namespaces } from "./namespaces.ts";
import type { Backend, BackendOptions, Limit, Unavailable } from "./sandbox.ts";

// Not `--new-session` or `--die-with-parent`: a command has no terminal to begin with, must stay in the process
// group that is guarded, and may leave a job running.
const ISOLATION = ["--unshare-pid", "--unshare-ipc", "--unshare-uts", "--cap-drop", "ALL"];
const NOTHING = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "/bin/sh", "-c", ":"];
/** The sandbox has its own of these, or none. */
const REPLACED = ["/run", "/proc", "/dev"];

const INSTALL =
  "Install it with `sudo apt install bubblewrap`, `sudo dnf install bubblewrap` or `sudo pacman -S bubblewrap`.";
const ALLOW = [
  "It needs user namespaces, and a container must be started so that it allows them. On Ubuntu 24.04 or later, run",
  "`sudo apt install apparmor-profiles &&",
  "sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ &&",
  "sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`.",
].join(" ");
const APART = 'so each command has a localhost of its own, and hosts and ports need access: "network".';

export async function openBubblewrap(options: BackendOptions): Promise<Backend | Unavailable> {
  const { paths, tempDir, guard, caches, scratch } = options;
  const [bwrap, nsenter] = [findProgram(paths, "bwrap"), findProgram(paths, "nsenter")];
  if (!bwrap) return { available: false, reason: "bubblewrap is not installed.", fix: INSTALL };
  const open = async (): Promise<Namespaces | undefined> =>
    nsenter ? Namespaces.open(options, { bwrap, nsenter }) : undefined;
  const asUser = ["--unshare-user", "--uid", String(process.getuid?.()), "--gid", String(process.getgid?.())];
  const start = (spaces: Namespaces | undefined, network: boolean, layers: readonly string[] = []): string[] =>
    spaces
      ? [...spaces.enter, ...layers, ...(network ? [] : [spaces.network]), bwrap, ...asUser, ...ISOLATION]
      : [bwrap, "--unshare-user-try", ...(network ? [] : ["--unshare-net"]), ...ISOLATION];

  const opened = await open();
  const shared = opened && !(await guard.probe([...start(opened, false), ...NOTHING])) ? opened : undefined;
  if (!shared) {
    await opened?.close();
    const complaint = await guard.probe([...start(undefined, false), ...NOTHING]);
    if (complaint) return { available: false, reason: `bubblewrap does not work here (${complaint}).`, fix: ALLOW };
  }

  const redirects = remembered((views: ReadonlyMap<string, string>) => caches.redirects(views));

  function locate(path: string): string {
    const kept = [paths.workspace, ...paths.addedDirs, ...alsoWritable(options), tempDir, realOrSame(paths.home)];
    const isHosts = [...kept, ...programFolders(paths.env)].some(
      (one) => one === "/tmp" || nameInTmp(one) === nameInTmp(path),
    );
    return isInside("/tmp", path) && (path === "/tmp" || !isHosts) ? join(tempDir, path.slice("/tmp".length)) : path;
  }

  return {
    available: true,
    name: "bubblewrap",
    limit: shared ? undefined : limitWithout(nsenter),
    locate,
    reaches: (access, path) =>
      access === "read" && locate(path) === path && !REPLACED.some((folder) => isInside(folder, path)),
    async wrap({ argv, cwd, env }, given, { network = false, gate, apart = false }, substitutes) {
      // Commands in other folders run side by side, and would fight over ports.
      const own = shared && cwd !== paths.workspace ? await open() : undefined;
      const spaces = cwd === paths.workspace ? shared : own;
      const joined = gate && !network ? spaces : undefined;
      const connecting = gate && joined?.connect(gate, apart || own !== undefined);
      const layers = await spaces?.layers(caches, scratch);
      const views = layers?.views ?? new Map<string, string>();
      const access = { ...given, hidden: [...given.hidden, ...hostSockets(cwd)] };
      const mounts = mountArguments({ access, env, home: paths.home, tempDir, layers: views, substitutes });
      return {
        argv: [...start(spaces, network, layers?.enter), ...mounts, "--chdir", cwd, "--", ...argv],
        cwd,
        env: { ...env, ...redirects(views), ...(await connecting), TMPDIR: "/tmp" },
        async release() {
          await joined?.disconnect();
          await own?.close();
        },
      };
    },
    refresh: () => shared?.dropLayers(),
    close: async () => shared?.close(),
  };
}

function limitWithout(nsenter: string | undefined): Limit {
  return nsenter
    ? { reason: `nsenter does not work here, ${APART}`, fix: "It must be allowed to join a user namespace." }
    : {
        reason: `nsenter is not installed, ${APART}`,
        fix: "Install util-linux, as with `sudo apt install util-linux`.",
      };
}

/**
 * The files of the Unix sockets that the host has open. A read-only mount does not stop a connection, so each is
 * covered. To forbid the socket call instead would break test servers and Python's multiprocessing.
 */
function hostSockets(workspace: string): string[] {
  const rows = readFileSync("/proc/net/unix", "utf8").matchAll(/^\S+: (?:\S+ +){6}([^@\n].*)$/gm);
  // The kernel keeps a relative name as it was given, so the workspace is the one guess at what it is relative to.
  const paths = new Set([...rows].map(([, name = ""]) => resolve(workspace, name)));
  return [...paths].map(realOrSame).filter((path) => statsOf(path)?.isSocket());
}
