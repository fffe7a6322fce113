import type { Reply } from "../kernel/message.ts";

/** Wrong usage or settings, or no model to use. The message says how to put it right. */
export class ConfigError extends Error {
  override name = "ConfigError";
  readonly code = "ZENCODE_CONFIG";
}

/** No command drops an argument in silence: one that does not say what it `takes` refuses it. */
export function checkArgument(command: string, takes: unknown, argument: string | undefined): void {
  if (argument && !takes) throw new ConfigError(`${command} takes nothing after it, so nothing was done.`);
}

/** A step, cost or repetition limit ends the turn. */
export class LimitError extends Error {
  override name = "LimitError";
}

export type ModelFault = "transient" | "rate_limit" | "overflow" | "auth" | "quota" | "unknown_model" | "invalid";

interface ModelErrorDetails {
  /** How long the server asked us to wait. */
  retryAfterMs?: number;
  /** The window that an overflow error named. */
  contextWindow?: number;
  /** What to tell the model before it tries again, when the fault was in its own reply. */
  correction?: string;
  /** How many more tries are worth making, when that is fewer than usual. */
  retries?: number;
  /** What a reply that was of no use has cost. */
  spent?: Pick<Reply, "usage" | "costUsd">;
}

/** Callers decide by `kind`, never by the message. */
export class ModelError extends Error {
  override name = "ModelError";
  readonly kind: ModelFault;
  readonly details: ModelErrorDetails;

  constructor(kind: ModelFault, message: string, details: ModelErrorDetails = {}) {
    super(message);
    this.kind = kind;
    this.details = details;
  }
}

export function messageOf(error: unknown): string {
  // Not `instanceof`: an error from another realm, or a plain object that stands for one, has a message too.
  const message = (error as { message?: unknown } | null | undefined)?.message;
  return typeof message === "string" ? message : String(error);
}

/** The `code` of a system error, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : undefined;
}
