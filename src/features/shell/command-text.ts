import type { Confinement } from "../../host/sandbox/sandbox.ts";
import type { JobInfo } from "../../host/shell.ts";
import type { JsonObject } from "../../kernel/message.ts";

// What the model is told about commands and jobs.

/** Kept free of output, so that a result with its notes is not cut a second time. */
export const NOTES_LENGTH = 900;
const TITLE_LENGTH = 100;
const MAX_SECONDS = 3600;

const SIGNALS: Readonly<Record<number, string>> = { 134: "SIGABRT", 137: "SIGKILL", 139: "SIGSEGV", 143: "SIGTERM" };
const NO_NETWORK =
  /ENOTFOUND|EAI_AGAIN|ENETUNREACH|ECONNREFUSED|network is unreachable|(could not|couldn't|unable to|failed to) (resolve|connect)|name resolution|name or service not known|nodename nor servname|connection refused|dial tcp|fetch failed|temporary failure resolving/i;
const NO_ACCESS =
  /EROFS|EACCES|EPERM|EBUSY|read-only file system|permission denied|operation not permitted|resource busy|could not (write|lock) config|docker\.sock|gpg failed to sign|no new privileges|^bwrap: /im;

export function titleOf(command: string): string {
  const [first = "", ...more] = command.trim().split("\n");
  const shown = first.slice(0, TITLE_LENGTH).toWellFormed();
  return more.length > 0 || shown.length < first.length ? `${shown} …` : shown;
}

export function exitText(code: number | null): string {
  const signal = SIGNALS[code ?? 0];
  return `exit status ${code}${signal ? ` (${signal})` : ""}`;
}

export function jobState({ running, exitCode }: JobInfo): string {
  return running ? "is running" : `ended with ${exitText(exitCode)}`;
}

export function withNotes(output: string, notes: readonly (string | false | undefined)[]): string {
  const lines = notes.flatMap((note) => (note ? [`[${note}]`] : []));
  return [output.trimEnd(), ...lines].filter(Boolean).join("\n");
}

/** Why the sandbox may be the cause of what a command printed, and how to get more. */
export function sandboxHint(output: string, sandbox: Confinement | undefined, failed: boolean): string | undefined {
  if (!sandbox) return undefined;
  // A pipe into `tail` hides a failure, so the plainest signs count whatever the exit status.
  if (!failed && !/EAI_AGAIN|ENETUNREACH|Could not resolve host|Read-only file system/.test(output)) return undefined;
  if (!sandbox.network && NO_NETWORK.test(output)) {
    return 'The sandbox has no network, and its localhost is its own. If the command needs either, run it again with access: "network", which asks the user.';
  }
  if (!NO_ACCESS.test(output)) return undefined;
  if (sandbox.readOnlyWorkspace) return "In plan mode commands can write only to /tmp, and cannot read secrets.";
  return 'The sandbox lets commands write only to the workspace and /tmp, keeps git hooks, git config and ZenCode\'s settings read-only, and hides secrets and host sockets. If that is the cause, run it again with access: "full", which asks the user.';
}

export function secondsOf(given: number | undefined, fallback: number): number {
  return given !== undefined && given > 0 ? Math.min(given, MAX_SECONDS) : fallback;
}

/** Other agents' tools take `timeout`, some in seconds and some in milliseconds. */
export const TIMEOUT_NAMES = { timeout_s: "timeout_seconds", timeout: "", timeout_ms: "" };

export function repairTimeout({ timeout, timeout_ms, ...input }: JsonObject): JsonObject {
  const loose = Number(timeout);
  const seconds = Number(timeout_ms) / 1000 || (loose >= 1000 ? loose / 1000 : loose);
  return seconds ? { timeout_s: seconds, ...input } : input;
}
