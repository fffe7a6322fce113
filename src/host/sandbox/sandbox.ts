import type { Env, Paths } from "../paths.ts";
import type { ProcessGuard } from "../processes.ts";
import type { Access } from "./access.ts";

/** What one sandboxed command may do, beyond reading the system and writing its temp folder. */
export interface Confinement {
  network?: boolean;
  /** Makes the workspace read-only too. */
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

export interface Launch {
  argv: readonly string[];
  cwd: string;
  env: Env;
}

export interface Confined extends Launch {
  /** Takes back what the command did to protected paths that no mount could cover. Returns a sentence for each. */
  sweep(): string[];
  /** Makes `sweep` leave alone whatever has changed so far. */
  accept(): void;
}

export interface Sandbox {
  readonly status: SandboxStatus;
  /** `launch.cwd` is the workspace. Rejects if the sandbox is not available. */
  confine(launch: Launch, confinement: Confinement): Promise<Confined>;
  close(): Promise<void>;
}

export interface SandboxNeeds {
  paths: Paths;
  guard: ProcessGuard;
  writable: readonly string[];
  sessionDir: string;
  tempDir: string;
  outputDir: string;
}

/** One system's way to confine a command. */
export interface Enforcer {
  available: true;
  sharedLoopback: boolean;
  enforce(launch: Launch, access: Access, confinement: Confinement): Promise<Launch>;
  close(): void;
}
