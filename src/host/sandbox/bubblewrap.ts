import { rmSync } from "node:fs";
import { join } from "node:path";
import { makePrivateFolder } from "../files.ts";
import { findProgram } from "../look.ts";
import { Caches, type Layers } from "./caches.ts";
import { openLoopback } from "./loopback.ts";
import { mountArguments } from "./mounts.ts";
import type { Enforcer, SandboxNeeds, Unavailable } from "./sandbox.ts";
import { hostSockets } from "./sockets.ts";
import { StandIns } from "./stand-ins.ts";
import { trial } from "./trial.ts";

// Not `--new-session` or `--die-with-parent`: a command has no terminal to begin with, must stay in the process
// group that is guarded, and may leave a job running.
const ISOLATION = ["--unshare-user-try", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--cap-drop", "ALL"];
const BARE = [...ISOLATION, "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"];
const NOTHING = ["/bin/sh", "-c", ":"];

const INSTALL =
  "Install it with `sudo apt install bubblewrap`, `sudo dnf install bubblewrap` or `sudo pacman -S bubblewrap`.";
const ALLOW =
  "It needs user namespaces. On Ubuntu 24.04 or later, give bwrap an AppArmor profile with `userns,`; a container must be started so that it allows them.";

export async function openBubblewrap(needs: SandboxNeeds): Promise<Enforcer | Unavailable> {
  const { paths, tempDir } = needs;
  const bwrap = findProgram(paths, "bwrap");
  if (!bwrap) return { available: false, reason: "bubblewrap is not installed.", fix: INSTALL };

  const alone = [bwrap, "--unshare-net"];
  const loopback = await openLoopback(needs, bwrap);
  const joined = loopback && [...loopback.enter, bwrap];
  const shared = joined && (await trial(needs, [...joined, ...BARE, ...NOTHING])).ok ? joined : undefined;
  if (!shared) {
    loopback?.close();
    const tried = await trial(needs, [...alone, ...BARE, ...NOTHING]);
    if (!tried.ok)
      return { available: false, reason: `bubblewrap does not work here (${tried.complaint}).`, fix: ALLOW };
  }

  const scratch = join(needs.sessionDir, "sandbox");
  const caches = new Caches(paths);
  const standIns = new StandIns(paths, scratch, async (args) => {
    // Confined too, since git obeys the repository's config.
    const tried = await trial(needs, [...alone, ...BARE, "git", "-c", "core.fsmonitor=false", ...args]);
    return tried.ok ? tried.stdout : undefined;
  });

  /** Layers need bubblewrap 0.10, and file systems that allow them. */
  const canMount = async (layers: Layers): Promise<boolean> =>
    layers.size === 0 || (await trial(needs, [bwrap, ...BARE, ...[...layers.values()].flat(), ...NOTHING])).ok;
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
    async enforce({ argv, cwd, env }, given, { network = false }) {
      [scratch, caches.spare].forEach(makePrivateFolder);
      const [layers, shown] = await Promise.all([layersFor(network), standIns.prepare(given.secretFiles, env)]);
      const access = {
        ...given,
        writable: [...given.writable, caches.spare],
        visible: [...given.visible, ...shown.visible],
        hidden: [...given.hidden, ...hostSockets(cwd)],
      };
      const mounts = mountArguments({ access, env, home: paths.home, tempDir, layers, standIns: shown.standIns });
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
