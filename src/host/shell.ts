import type { Place } from "./place.ts";

export interface ShellOptions {
  place: Place;
  /** Variables that commands must not see. */
  secretVariables: readonly string[];
  /** Paths beside the workspace that sandboxed commands may write. */
  writable: readonly string[];
  /** The session's private folder. */
  sessionDir: string;
}

export type JobInfo = { id: number; command: string; running: boolean; exitCode: number | null };

/** Runs a session's commands, and ends them all when it closes. */
export interface Shell {
  jobs(): readonly JobInfo[];
  close(): Promise<void>;
}

export function openShell(_options: ShellOptions): Shell {
  return { jobs: () => [], close: async () => {} };
}
