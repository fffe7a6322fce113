import { once } from "node:events";
import { closeSync, openSync, readFileSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { findProgram, makePrivateFolder, realOrSame, statsOf } from "../files.ts";
import { Caches, type Layers } from "./caches.ts";
import { mountArguments } from "./mounts.ts";
import type { Backend, SandboxOptions, Unavailable } from "./sandbox.ts";
import { Substitutes } from "./substitutes.ts";

// Not `--new-session` or `--die-with-parent`: a command has no terminal to begin with, must stay in the process
// group that is guarded, and may leave a job running.
const ISOLATION = ["--unshare-user-try", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--cap-drop", "ALL"];
const BARE = [...ISOLATION, "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"];
const NOTHING = ["/bin/sh", "-c", ":"];

const INSTALL =
  "Install it with `sudo apt install bubblewrap`, `sudo dnf install bubblewrap` or `sudo pacman -S bubblewrap`.";
const ALLOW =
  "It needs user namespaces. On Ubuntu 24.04 or later, give bwrap an AppArmor profile with `userns,`; a container must be started so that it allows them.";

export async function openBubblewrap(options: SandboxOptions): Promise<Backend | Unavailable> {
  const { paths, tempDir, guard } = options;
  const bwrap = findProgram(paths, "bwrap");
  if (!bwrap) return { available: false, reason: "bubblewrap is not installed.", fix: INSTALL };

  const alone = [bwrap, "--unshare-net"];
  const loopback = await openLoopback(options, bwrap);
  const joined = loopback && [...loopback.enter, bwrap];
  const shared = joined && !(await guard.probe([...joined, ...BARE, ...NOTHING])) ? joined : undefined;
  if (!shared) {
    loopback?.close();
    const complaint = await guard.probe([...alone, ...BARE, ...NOTHING]);
    if (complaint) return { available: false, reason: `bubblewrap does not work here (${complaint}).`, fix: ALLOW };
  }

  const scratch = join(options.sessionDir, "sandbox");
  const caches = new Caches(paths);
  const substitutes = new Substitutes(paths, scratch);

  /** Layers need bubblewrap 0.10, and file systems that allow them. */
  const canMount = async (layers: Layers): Promise<boolean> =>
    layers.size === 0 || !(await guard.probe([bwrap, ...BARE, ...[...layers.values()].flat(), ...NOTHING]));
  let hasLayers: Promise<boolean> | undefined;
  async function layersFor(downloads: boolean): Promise<Layers> {
    hasLayers ??= canMount(caches.passing());
    if (!(await hasLayers)) return new Map();
    const lasting = downloads ? caches.lasting(scratch) : undefined;
    return lasting && (await canMount(lasting)) ? lasting : caches.passing();
  }

  return {
    available: true,
    sharedLoopback: shared !== undefined,
    async wrap({ argv, cwd, env }, given, { network = false }) {
      [scratch, caches.spare].forEach(makePrivateFolder);
      const [layers, shown] = await Promise.all([layersFor(network), substitutes.prepare(given.secretFiles, env)]);
      const access = {
        ...given,
        writable: [...given.writable, caches.spare],
        visible: [...given.visible, ...shown.visible],
        hidden: [...given.hidden, ...hostSockets(cwd)],
      };
      const mounts = mountArguments({ access, env, home: paths.home, tempDir, layers, substitutes: shown.files });
      // Commands in other folders run side by side, and would fight over ports.
      const start = network ? [bwrap] : cwd === paths.workspace ? (shared ?? alone) : alone;
      return {
        argv: [...start, ...ISOLATION, ...mounts, "--chdir", cwd, "--", ...argv],
        cwd,
        env: { ...env, ...caches.redirects(layers), ...shown.env, TMPDIR: "/tmp" },
      };
    },
    close() {
      loopback?.close();
      rmSync(scratch, { recursive: true, force: true });
    },
  };
}

interface Loopback {
  /** Runs the program that follows it inside the namespace. */
  enter: readonly string[];
  close(): void;
}

/**
 * A network namespace with only loopback in it, for a session's commands to share. Open descriptors keep it alive,
 * so it needs no process of its own and ends with the agent.
 */
async function openLoopback({ guard, paths }: SandboxOptions, bwrap: string): Promise<Loopback | undefined> {
  const nsenter = findProgram(paths, "nsenter");
  if (!nsenter) return undefined;
  const args = ["--unshare-user", "--unshare-net", "--ro-bind", "/", "/", "/bin/sh", "-c", "echo $$; read -r _"];
  const { child } = guard.spawn(bwrap, args, { cwd: "/", env: {} });
  const descriptors: number[] = [];
  const close = (): void => descriptors.splice(0).forEach((descriptor) => void closeSync(descriptor));
  try {
    const [pid] = await Promise.race([once(child.stdout, "data"), once(child, "close").then(() => ["none"])]);
    const enter = ["user", "net"].map((kind) => {
      descriptors.push(openSync(`/proc/${String(pid).trim()}/ns/${kind}`, "r"));
      return `--${kind}=/proc/${process.pid}/fd/${descriptors.at(-1)}`;
    });
    return { enter: [nsenter, "--preserve-credentials", ...enter], close };
  } catch {
    close();
    return undefined;
  } finally {
    child.stdin.end();
  }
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
