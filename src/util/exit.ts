import type { TurnStatus } from "../kernel/outcome.ts";

export const EXIT: Readonly<Record<TurnStatus | "usage", number>> = {
  done: 0,
  failed: 1,
  usage: 2,
  unverified: 3,
  limit: 4,
  aborted: 130,
};

const SIGNAL_EXIT = { SIGHUP: 129, SIGINT: 130, SIGTERM: 143 } as const;
type StopSignal = keyof typeof SIGNAL_EXIT;

export interface Stop {
  readonly signal: AbortSignal;
  /** The exit status that the signal calls for, once one has come. */
  exitStatus(): number | undefined;
}

/** The first of these signals asks for a clean stop, and a second ends the process at once. */
export function stopOn(...names: StopSignal[]): Stop {
  const controller = new AbortController();
  let status: number | undefined;
  for (const name of names) {
    process.on(name, () => {
      if (status !== undefined) process.exit(status);
      status = SIGNAL_EXIT[name];
      controller.abort();
    });
  }
  return { signal: controller.signal, exitStatus: () => status };
}
