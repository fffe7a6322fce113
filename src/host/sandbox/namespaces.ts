import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { closeSync, openSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../../util/errors.ts";
import { makePrivateFolder, orNothing } from "../files.ts";
import type { Env } from "../paths.ts";
import { type ProcessGuard, SYSTEM_PATH } from "../processes.ts";
import type { Caches } from "./caches.ts";
import { Listeners, SOCKET_FILES } from "./listeners.ts";
import { HOST_LOOPBACK, SandboxLoopback } from "./loopback.ts";
import { PortBridge } from "./ports.ts";
import type { OpenProxy } from "./proxy.ts";
import type { Gate, SandboxOptions } from "./sandbox.ts";

/** Not bubblewrap's own overlays: they need 0.11, and each would flush the disk when its command ends. */
const MOUNT_LAYERS = `
for name in "$@"; do
  cd "$0/$name" && mount -n -t overlay -o lowerdir=lower,upperdir=upper,workdir=work,userxattr,index=off,volatile overlay view && mounted="$mounted $name"
done`;
const WAIT = "echo $$ $mounted; read -r _";
/** A command that was given the old layers has long since entered them by then. */
const ENTER_MS = 10_000;

type Programs = { bwrap: string; nsenter: string };

/** The mount namespace that has the layers, and for each cache folder the view of it there. */
type Layers = { enter: readonly string[]; views: ReadonlyMap<string, string>; close(): void };

/**
 * What the commands in one folder share: a loopback, and layers over the user's caches. We are root in there, and a
 * command is not. Open descriptors keep it all alive, so it needs no process of its own and ends with the agent.
 */
export class Namespaces {
  /** Runs the program that follows it in the user namespace. With `network` added, on the shared loopback. */
  readonly enter: readonly string[];
  readonly network: string;
  readonly #options: SandboxOptions;
  readonly #files: Descriptors;
  readonly #loopback: SandboxLoopback;
  readonly #ports: PortBridge;
  #proxy: Promise<OpenProxy | undefined> | undefined;
  #layers: Promise<Layers> | undefined;

  static async open(options: SandboxOptions, { bwrap, nsenter }: Programs): Promise<Namespaces | undefined> {
    const argv = [bwrap, ..."--unshare-user --uid 0 --gid 0 --unshare-net --ro-bind / / /bin/sh -c".split(" "), WAIT];
    const held = await hold(options.guard, argv, ["ns/user", "ns/net", ...SOCKET_FILES]);
    return held && new Namespaces(options, nsenter, held.files);
  }

  private constructor(options: SandboxOptions, nsenter: string, files: Descriptors) {
    const [user, net, ...inner] = files;
    const outer = openAll("self", SOCKET_FILES);
    this.#options = options;
    this.#files = [...files, ...outer];
    this.enter = [nsenter, "--preserve-credentials", `--user=${pathOf(user)}`];
    this.network = `--net=${pathOf(net)}`;
    this.#loopback = new SandboxLoopback([...this.enter, this.network]);
    this.#ports = new PortBridge(
      { loopback: HOST_LOOPBACK, listeners: new Listeners(outer) },
      { loopback: this.#loopback, listeners: new Listeners(inner) },
    );
  }

  /** Joins the loopback to the host until `disconnect`. Resolves to the variables that name the proxy. */
  async connect(gate: Gate, apart: boolean): Promise<Env> {
    this.#proxy ??= import("./proxy.ts")
      .then(({ openProxy }) => openProxy(this.#loopback, gate, this.#options.paths))
      .catch((error: unknown) => {
        gate.report(
          `The sandbox's proxy did not start (${messageOf(error)}), so hosts and ports need access: "network".`,
        );
        return undefined;
      });
    const [proxy] = await Promise.all([this.#proxy, this.#ports.hold(gate, apart)]);
    this.#ports.proxyPort = proxy?.port;
    return proxy?.env ?? {};
  }

  disconnect(): Promise<void> {
    return this.#ports.release();
  }

  layers(caches: Caches, scratch: string): Promise<Layers> {
    this.#layers ??= this.#mountLayers(caches, join(scratch, randomUUID()));
    return this.#layers;
  }

  /** A layer remembers what was missing under it, so it is mounted anew once the real cache may have changed. */
  dropLayers(): void {
    void this.#layers?.then((old) => setTimeout(old.close, ENTER_MS).unref());
    this.#layers = undefined;
  }

  async close(): Promise<void> {
    await this.#ports.close();
    (await this.#proxy)?.close();
    (await this.#layers)?.close();
    this.#loopback.close();
    closeAll(this.#files);
  }

  async #mountLayers(caches: Caches, folder: string): Promise<Layers> {
    const present = caches.present();
    for (const { name, path, kept } of present) {
      for (const made of [kept, join(folder, name, "work"), join(folder, name, "view")]) makePrivateFolder(made);
      // Links, because a mount's options cannot hold every character that a path can.
      symlinkSync(path, join(folder, name, "lower"));
      symlinkSync(kept, join(folder, name, "upper"));
    }
    const script = ["/bin/sh", "-c", `${MOUNT_LAYERS}\n${WAIT}`, folder, ...present.map(({ name }) => name)];
    const argv = [...this.enter, "unshare", "--mount", "--propagation", "unchanged", ...script];
    const held = present.length > 0 ? await hold(this.#options.guard, argv, ["ns/mnt"]) : undefined;
    const mounted = present.filter(({ name }) => held?.words.includes(name));
    return {
      enter: held ? [`--mount=${pathOf(held.files[0])}`] : [],
      views: new Map(mounted.map(({ name, path }) => [path, join(folder, name, "view")])),
      close: () => closeAll(held?.files ?? []),
    };
  }
}

type Descriptors = (number | undefined)[];

/** Runs a program that prints its process id and waits, and opens these files of its folder in /proc. */
async function hold(
  guard: ProcessGuard,
  [program = "", ...args]: readonly string[],
  names: readonly string[],
): Promise<{ files: Descriptors; words: string[] } | undefined> {
  const { child } = guard.spawn(program, args, { cwd: "/", env: { PATH: SYSTEM_PATH } });
  child.stderr.resume();
  const ended = once(child, "close").then(() => ["none"]);
  const [line] = await Promise.race([once(child.stdout, "data"), ended]).catch(() => ["none"]);
  const [pid = "", ...words] = String(line).trim().split(" ");
  const files = openAll(pid, names);
  child.stdin.end();
  return files[0] === undefined ? undefined : { files, words };
}

function openAll(pid: string, names: readonly string[]): Descriptors {
  return names.map((name) => orNothing(() => openSync(`/proc/${pid}/${name}`, "r")));
}

function closeAll(files: Descriptors): void {
  for (const file of files.splice(0)) if (file !== undefined) closeSync(file);
}

function pathOf(file: number | undefined): string {
  return `/proc/${process.pid}/fd/${file}`;
}
