import { mkdtempSync } from "node:fs";
import { dirname, sep } from "node:path";
import { realOrSame, removeTree } from "../files.ts";
import { isInside } from "../paths.ts";
import { type Access, depth } from "./access.ts";
import { HOST_LOOPBACK } from "./loopback.ts";
import { type OpenProxy, openProxy } from "./proxy.ts";
import type { Backend, BackendOptions, Launch, Unavailable } from "./sandbox.ts";

/** By its whole path, since nothing that PATH finds may run before the sandbox is in place. */
const SANDBOX_EXEC = "/usr/bin/sandbox-exec";
const TMP = "/private/tmp";

const SERVICES = [
  ...["logd", "system.logger", "system.notification_center", "distributed_notifications@Uv3", "bsd.dirhelper"],
  ...["system.opendirectoryd.libinfo", "system.opendirectoryd.membership", "cfprefsd.agent", "cfprefsd.daemon"],
  ...["fonts", "FontObjectsServer", "lsd.mapdb", "PowerManagement.control", "sysmond"],
  // File watchers need the first. Go, gh and others check certificates with the rest.
  ...["FSEvents", "trustd", "trustd.agent", "SecurityServer", "securityd.xpc"],
];
const NETWORK_SERVICES = ["SystemConfiguration.configd", "SystemConfiguration.DNSConfiguration", "networkd", "ocspd"];

const BASE = `(version 1)
(deny default)
(allow process-exec process-fork sysctl-read user-preference-read iokit-get-properties)
(allow process-info* signal mach-priv-task-port (target same-sandbox))
(allow ipc-posix-shm ipc-posix-sem pseudo-tty)
(allow sysctl-write (sysctl-name "kern.tcsm_enable" "kern.grade_cputype"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow system-socket (socket-domain AF_UNIX) (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))
(allow file-read*)
(allow file-write* file-ioctl (regex #"^/dev/(null|zero|u?random|std(out|err)|fd/.*|dtracehelper|ptmx)$"))
(allow file-write* file-ioctl (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "localhost:*"))`;

export async function openSeatbelt({ guard, paths, caches }: BackendOptions): Promise<Backend | Unavailable> {
  const complaint = await guard.probe([SANDBOX_EXEC, "-p", BASE, "/usr/bin/true"]);
  if (complaint) {
    const reason = `sandbox-exec does not work here (${complaint}).`;
    return { available: false, reason, fix: "It comes with macOS, and cannot run inside another sandbox." };
  }
  // Short, since the path of a socket may have only 103 bytes.
  const temp = mkdtempSync(`${TMP}/zc-`);
  // `mktemp` and the compilers ask the system for the user's temp and cache folders, whatever TMPDIR says.
  const usersTemp = realOrSame(paths.env.TMPDIR || TMP);
  const shared = [
    TMP,
    ...(/^\/private\/var\/folders\/.+\/T$/.test(usersTemp) ? [usersTemp, `${dirname(usersTemp)}/C`] : []),
  ];
  const home = realOrSame(paths.home);
  let proxy: Promise<OpenProxy> | undefined;
  return {
    available: true,
    name: "Seatbelt",
    locate: (path) => path,
    reaches: (access, path) => access === "read" || (isInside(TMP, path) && !isInside(home, path)),
    async wrap(launch, access, { network = false, gate }) {
      if (gate && !network) proxy ??= openProxy(HOST_LOOPBACK, gate, paths);
      const env = { ...launch.env, ...caches.redirects(new Map()), ...(gate && !network && (await proxy)?.env) };
      const places = { temp, shared, closed: [home, launch.cwd] };
      return { ...underSeatbelt({ ...launch, env }, access, places, network), release: async () => {} };
    },
    refresh() {},
    async close() {
      (await proxy)?.close();
      removeTree(temp);
    },
  };
}

/** `shared` are the system's temp folders. Being inside one of them does not make what is `closed` writable. */
type Places = { temp: string; shared: readonly string[]; closed: readonly string[] };

export function underSeatbelt(launch: Launch, access: Access, places: Places, network: boolean): Launch {
  const { temp, shared, closed } = places;
  const rules = (action: string, paths: readonly string[]): { path: string; rule: string }[] =>
    paths.map((path) => ({ path, rule: `(${action} (subpath ${quoted(path)}))` }));
  // The last rule that fits decides, and the sort keeps this order among rules for one path.
  const files = [
    ...rules("allow file-write*", shared),
    ...rules(
      "deny file-write*",
      closed.filter((path) => path !== sep),
    ),
    ...rules("allow file-read-data", [...access.visible, ...access.writable]),
    ...rules("allow file-write*", [temp, ...access.writable]),
    ...rules("deny file-write*", access.readOnly),
    ...rules("deny file-read-data file-write*", access.hidden),
  ].sort((a, b) => depth(a.path) - depth(b.path));
  const services = [...SERVICES, ...(network ? NETWORK_SERVICES : [])];
  const profile = [
    BASE,
    `(allow mach-lookup ${services.map((name) => `(global-name "com.apple.${name}")`).join(" ")})`,
    `(allow network-bind (local unix-socket (subpath ${quoted(temp)})))`,
    `(allow network-outbound (remote unix-socket (subpath ${quoted(temp)})))`,
    ...(network ? ['(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))'] : []),
    ...files.map(({ rule }) => rule),
    ...[...new Set(access.pinned)].map((path) => `(deny file-write-unlink (literal ${quoted(path)}))`),
  ];
  const argv = [SANDBOX_EXEC, "-p", profile.join("\n"), ...launch.argv];
  return { argv, cwd: launch.cwd, env: { ...launch.env, TMPDIR: temp } };
}

function quoted(path: string): string {
  return `"${path.replace(/["\\]/g, "\\$&")}"`;
}
