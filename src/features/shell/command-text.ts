import type { JobInfo } from "../../host/shell.ts";
import type { JsonObject } from "../../kernel/message.ts";

// What the model is told about commands and jobs.

/** Kept free of output, so that a result with its notes is not cut a second time. */
export const NOTES_LENGTH = 900;
const TITLE_LENGTH = 100;
const MAX_SECONDS = 3600;

const SIGNALS: Readonly<Record<number, string>> = { 134: "SIGABRT", 137: "SIGKILL", 139: "SIGSEGV", 143: "SIGTERM" };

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
