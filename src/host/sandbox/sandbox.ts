import { utimesSync } from "node:fs";
import { rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { entriesOf, makePrivateFolder, statsOf } from "../files.ts";
import type { Env, Paths } from "../paths.ts";
import type { ProcessGuard } from "../processes.ts";
import { type Access, accessFor } from "./access.ts";
import { prepareRevert } from "./revert.ts";
import { WorkspaceScan } from "./scan.ts";

/** What one sandboxed command may do, beyond reading the system and writing its temp folder. */
export interface Confinement {
  network?: boolean;
  readOnlyWorkspace?: boolean;
  /** Paths that the command can read and not change, even inside the workspace. */
  readOnly?: readonly string[];
  /** Paths that the command cannot read. */
  hidden?: readonly string[];
}

/** `fix` is a sentence that says what to install or change. */
export type Unavailable = { available: false; reason: string; fix: string };

/** `sharedLoopback`: a server that one command starts can be reached by the next. */
export type SandboxStatus = { available: true; sharedLoopback: boolean } | Unavailable;

export type Launch = { argv: readonly string[]; cwd: string; env: Env };

export interface Confined extends Launch {
  /** Takes back what the command did to protected paths that no mount could cover. Returns a sentence for each. */
  revert(): string[];
  /** Makes `revert` leave alone whatever has changed so far. */
  accept(): void;
}

export interface Sandbox {
  readonly status: SandboxStatus;
  /** `launch.cwd` is the workspace. Rejects if the sandbox is not available. */
  confine(launch: Launch, confinement: Confinement): Promise<Confined>;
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

/** One system's way to confine a command. */
export interface Backend {
  available: true;
  sharedLoopback: boolean;
  wrap(launch: Launch, access: Access, confinement: Confinement): Promise<Launch>;
  close(): void;
}

const TEMP_LIFE_MS = 7 * 24 * 3600 * 1000;
/** Cloud credentials, and the addresses of host sockets, which would only send programs to a dead end. */
const WITHHELD =
  /^(AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN)|(GH|GITHUB|GITLAB|HF|VAULT)_TOKEN|\w+_(API_KEY|API_TOKEN|ACCESS_TOKEN|AUTH_TOKEN|CLIENT_SECRET)|SSH_AUTH_SOCK|DBUS_SESSION_BUS_ADDRESS|XDG_RUNTIME_DIR|TMUX)$/;

/** With no network a retry only puts off the failure, in npm's case by over a minute. */
const NO_RETRIES: Env = { npm_config_fetch_retries: "0", PIP_RETRIES: "0", UV_HTTP_RETRIES: "0", CARGO_NET_RETRY: "0" };

/** Tries this system's sandbox. */
export async function openSandbox(options: SandboxOptions): Promise<Sandbox> {
  const backend = await openBackend(options);
  if (!backend.available) {
    const refusal = `There is no sandbox: ${backend.reason} ${backend.fix}`;
    return { status: backend, confine: () => Promise.reject(new Error(refusal)), close: async () => {} };
  }
  const scans = new Map<string, WorkspaceScan>();
  const pruned = removeOldTempFolders(options.sessionDir);
  const keptIn = join(options.sessionDir, "taken-back");

  return {
    status: { available: true, sharedLoopback: backend.sharedLoopback },
    async confine(launch, confinement) {
      [options.tempDir, options.outputDir].forEach(makePrivateFolder);
      utimesSync(options.tempDir, new Date(), new Date());
      const scan = scans.get(launch.cwd) ?? new WorkspaceScan(launch.cwd);
      scans.set(launch.cwd, scan);
      await scan.walk();
      const found = scan.look();
      const access = accessFor(options, found, confinement);
      const env = { ...withoutCredentials(launch.env), ...(!confinement.network && NO_RETRIES) };
      const confined = await backend.wrap({ ...launch, env }, access, confinement);
      let revert = prepareRevert(scan, found, access, keptIn);
      return {
        ...confined,
        revert: () => revert(),
        accept() {
          revert = prepareRevert(scan, scan.look(), access, keptIn);
        },
      };
    },
    async close() {
      await pruned;
      backend.close();
    },
  };
}

async function openBackend(options: SandboxOptions): Promise<Backend | Unavailable> {
  if (process.platform === "linux") return (await import("./bubblewrap.ts")).openBubblewrap(options);
  if (process.platform === "darwin") return (await import("./seatbelt.ts")).openSeatbelt(options);
  return { available: false, reason: `ZenCode has none for ${process.platform}.`, fix: "Use Linux, macOS or WSL 2." };
}

function withoutCredentials(env: Env): Env {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !WITHHELD.test(name)));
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
