import { utimesSync } from "node:fs";
import { rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { entriesOf, makePrivateFolder, removeTree, statsOf } from "../files.ts";
import { type Env, isInside, type Paths } from "../paths.ts";
import type { ProcessGuard } from "../processes.ts";
import { isCredential } from "../protected-paths.ts";
import { type Access, accessFor, alsoWritable, secretsAbove } from "./access.ts";
import { Caches } from "./caches.ts";
import { prepareRevert, type Reverted } from "./revert.ts";
import { type Findings, WorkspaceScan } from "./scan.ts";
import { type SecretFile, Substitutes } from "./substitutes.ts";
import { KnownVersions } from "./tracked.ts";

/** What one sandboxed command may do, beyond reading the system and writing its temp folder. */
export interface Confinement {
  /** The whole network, and the host's own localhost. */
  network?: boolean;
  /** Without the network: who decides which hosts and ports it reaches. */
  gate?: Gate;
  /** It runs beside others like it, so its servers stay inside, and it sees only the ports that are granted. */
  apart?: boolean;
  /** The hidden files and variables that it may read. A relative path starts at the folder that it runs in. */
  secrets?: readonly string[];
  /** It has git write config or check files out, so those are checked afterwards instead of being read-only. */
  git?: boolean;
  readOnlyWorkspace?: boolean;
  /** Paths that the command can read and not change, even inside the workspace. */
  readOnly?: readonly string[];
  /** Paths that the command cannot read. */
  hidden?: readonly string[];
}

export type Destination =
  { type: "port"; target: string } | { type: "network"; target: string; private: boolean; proxied: true };

/** One for a session, since its commands share a loopback. */
export interface Gate {
  /** It may ask the user, and the connection waits. */
  admit(destination: Destination): Promise<boolean>;
  isGranted(port: number): Promise<boolean>;
  /** How long the user has taken over its questions so far. */
  waitedMs(): number;
  /** Tells the model and the user of something that failed. */
  report(text: string): void;
}

/** `fix` is a sentence that says what to install or change. */
export type Limit = { reason: string; fix: string };
export type Unavailable = Limit & { available: false };

export interface Available {
  available: true;
  name: string;
  /** What it cannot do on this machine. */
  limit?: Limit;
  /** Where an absolute path, as a command would use it, is for everyone else. */
  locate(path: string): string;
  /** Whether every command can do this to a real path outside the workspace, unless it is a secret. */
  reaches(access: "read" | "write", path: string): boolean;
}

export type SandboxStatus = Available | Unavailable;

export type Launch = { argv: readonly string[]; cwd: string; env: Env };

export interface Confined extends Launch {
  /** Takes back what the command did to protected paths that no mount could cover. */
  revert(): Promise<Omit<Reverted, "replaced">>;
  /** Makes `revert` leave alone whatever has changed so far. */
  accept(): void;
  /** For when all of it has ended. */
  release(): Promise<void>;
}

export interface Sandbox {
  readonly status: SandboxStatus;
  /** `launch.cwd` is the workspace. Rejects if the sandbox is not available. */
  confine(launch: Launch, confinement: Confinement): Promise<Confined>;
  /** The project's files that are hidden for their names. */
  secretFiles(): Promise<SecretFile[]>;
  /** For when programs outside the sandbox may have changed the user's caches. */
  refresh(): void;
  close(): Promise<void>;
}

export interface SandboxOptions {
  paths: Paths;
  guard: ProcessGuard;
  writable: readonly string[];
  sessionDir: string;
  tempDir: string;
  outputDir: string;
}

/** `scratch` is removed when the sandbox closes. */
export type BackendOptions = SandboxOptions & { caches: Caches; scratch: string };

/** One system's way to confine a command. */
export interface Backend extends Available, Pick<Sandbox, "refresh" | "close"> {
  wrap(
    launch: Launch,
    access: Access,
    confinement: Confinement,
    substitutes: ReadonlyMap<string, string>,
  ): Promise<Launch & Pick<Confined, "release">>;
}

const TEMP_LIFE_MS = 7 * 24 * 3600 * 1000;
/** The addresses of host sockets, which would only send programs to a dead end. */
const SOCKET_VARIABLE = /^(SSH_AUTH_SOCK|DBUS_SESSION_BUS_ADDRESS|XDG_RUNTIME_DIR|TMUX)$/;

const WITHOUT_NETWORK: Env = {
  // After a refusal a retry only puts off the failure, in npm's case by over a minute.
  ...{ npm_config_fetch_retries: "0", PIP_RETRIES: "0", UV_HTTP_RETRIES: "0", CARGO_NET_RETRY: "0" },
  // Nobody wants a question about an update check or telemetry.
  ...{ npm_config_update_notifier: "false", PIP_DISABLE_PIP_VERSION_CHECK: "1", CHECKPOINT_DISABLE: "1" },
  ...{ DO_NOT_TRACK: "1", NEXT_TELEMETRY_DISABLED: "1", DOTNET_CLI_TELEMETRY_OPTOUT: "1" },
};

/** Tries this system's sandbox. */
export async function openSandbox(options: SandboxOptions): Promise<Sandbox> {
  const { paths, sessionDir } = options;
  const [scratch, keptIn] = [join(sessionDir, "sandbox"), join(sessionDir, "taken-back")];
  const [caches, substitutes, versions] = [
    new Caches(paths),
    new Substitutes(paths, scratch),
    new KnownVersions(paths),
  ];
  const [backend] = await Promise.all([openBackend({ ...options, caches, scratch }), versions.open()]);
  if (!backend.available) {
    const confine = (): Promise<never> =>
      Promise.reject(new Error(`There is no sandbox: ${backend.reason} ${backend.fix}`));
    return { status: backend, confine, secretFiles: async () => [], refresh() {}, close: async () => {} };
  }
  const scans = new Map<string, WorkspaceScan>();
  const pruned = removeOldTempFolders(sessionDir);
  /** For each running command, a function that makes it answer for more paths from now on. */
  const running = new Set<(replaced: readonly string[]) => void>();

  async function lookerFor(workspace: string): Promise<(quick?: boolean) => Findings> {
    const roots = [workspace, ...(workspace === paths.workspace ? paths.addedDirs : [])];
    for (const root of roots) if (!scans.has(root)) scans.set(root, new WorkspaceScan(root));
    const own = roots.flatMap((root) => scans.get(root) ?? []);
    await Promise.all(own.map((scan) => scan.walk()));
    return (quick) => {
      const found = own.map((scan) => scan.look(quick));
      const all = (field: Exclude<keyof Findings, "workspace">): string[] => [
        ...new Set(found.flatMap((one) => one[field])),
      ];
      const secrets = [...all("secrets"), ...secretsAbove(workspace)];
      return { workspace, checkouts: all("checkouts"), settings: all("settings"), secrets };
    };
  }

  return {
    status: {
      ...backend,
      reaches: (access, path) =>
        backend.reaches(access, path) || alsoWritable(options).some((folder) => isInside(folder, path)),
    },
    async confine(launch, confinement) {
      [options.tempDir, options.outputDir, caches.spare].forEach(makePrivateFolder);
      utimesSync(options.tempDir, new Date(), new Date());
      const look = await lookerFor(launch.cwd);
      const found = look();
      const secrets = await substitutes.secretsAmong(found.secrets);
      const access = accessFor(options, found, secrets, confinement);
      const shown = substitutes.prepare(secrets, launch.env);
      const env = { ...envFor(launch.env, paths.env, confinement), ...shown.env };
      const widened = {
        ...access,
        writable: [...access.writable, caches.spare],
        visible: [...access.visible, ...shown.visible],
      };
      const wrapped = await backend.wrap({ ...launch, env }, widened, confinement, shown.files);
      if (confinement.readOnlyWorkspace) {
        return { ...wrapped, revert: async () => ({ takenBack: [], checkedOut: [] }), accept() {} };
      }

      let revert = prepareRevert({ found, access, look, versions, keptIn });
      function accept(replaced: readonly string[] = []): void {
        access.checked = [...new Set([...access.checked, ...replaced])];
        revert = prepareRevert({ found: look(), access, look, versions, keptIn });
      }
      running.add(accept);
      return {
        ...wrapped,
        async revert() {
          const { replaced, ...result } = await revert();
          if (replaced.length > 0) for (const other of running) other(replaced);
          return result;
        },
        accept: () => accept(),
        release() {
          running.delete(accept);
          return wrapped.release();
        },
      };
    },
    secretFiles: async () => substitutes.secretsAmong((await lookerFor(paths.workspace))(true).secrets),
    refresh: backend.refresh,
    async close() {
      await pruned;
      await backend.close();
      removeTree(scratch);
    },
  };
}

async function openBackend(options: BackendOptions): Promise<Backend | Unavailable> {
  if (process.platform === "linux") return (await import("./bubblewrap.ts")).openBubblewrap(options);
  if (process.platform === "darwin") return (await import("./seatbelt.ts")).openSeatbelt(options);
  return { available: false, reason: `ZenCode has none for ${process.platform}.`, fix: "Use Linux, macOS or WSL 2." };
}

/** `users` still has the provider keys, which a rule can grant like any other variable. */
function envFor(given: Env, users: Env, { network, secrets = [] }: Confinement): Env {
  const kept = Object.entries(given).filter(([name]) => !isCredential(name) && !SOCKET_VARIABLE.test(name));
  const granted = Object.entries(users).filter(([name]) => secrets.includes(name));
  return { ...Object.fromEntries([...kept, ...granted]), ...(!network && WITHOUT_NETWORK) };
}

/** A temp folder outlasts the process, for a session that is resumed, so a later session has to clear it away. */
async function removeOldTempFolders(sessionDir: string): Promise<void> {
  const sessions = dirname(sessionDir);
  const old = entriesOf(sessions)
    .map(({ name }) => join(sessions, name, "tmp"))
    .filter(
      (path) => dirname(path) !== sessionDir && Date.now() - (statsOf(path)?.mtimeMs ?? Date.now()) > TEMP_LIFE_MS,
    );
  await Promise.allSettled(old.map((path) => rm(path, { recursive: true, force: true })));
}
