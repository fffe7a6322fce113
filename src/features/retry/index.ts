import { setTimeout as sleep } from "node:timers/promises";
import type { Loop } from "../../kernel/extension.ts";
import type { Feature } from "../../kernel/feature.ts";
import type { Reply } from "../../kernel/message.ts";
import type { Wrapper } from "../../kernel/seam.ts";
import { ModelError } from "../../util/errors.ts";
import { sentence } from "../../util/words.ts";

const RETRIES = 8;
/** A model that has been told twice what was wrong with its reply is unlikely to do better. */
const CORRECTIONS = 2;
const FIRST_DELAY_MS = 500;
const LONGEST_DELAY_MS = 30_000;
const LONGEST_HINT_MS = 300_000;

export default {
  open: () => ({ request: retry }),
} satisfies Feature;

/** Asks again after a fault that may pass. No call has run by then, so nothing is done twice. */
function retry({ tell, emit }: Pick<Loop, "tell" | "emit">): Wrapper<void, Reply> {
  return (next) => async (_, signal) => {
    let told: string | undefined;
    // Each allowance is counted apart, so that a run of 503s does not use up the two tries for an empty reply.
    const failures = new Map<number, number>();
    for (let attempt = 1; ; attempt++) {
      try {
        return await next(undefined, signal);
      } catch (error) {
        signal.throwIfAborted();
        if (!(error instanceof ModelError) || (error.kind !== "transient" && error.kind !== "rate_limit")) throw error;
        const { retryAfterMs, correction, retries = correction ? CORRECTIONS : RETRIES } = error.details;
        const count = (failures.get(retries) ?? 0) + 1;
        failures.set(retries, count);
        if (count > retries) throw withNote(error, `Gave up after ${attempt} attempts.`);
        if (retryAfterMs !== undefined && retryAfterMs > LONGEST_HINT_MS) {
          const wait = `The server asks for a wait of ${Math.round(retryAfterMs / 60_000)} minutes.`;
          throw withNote(error, `${wait} Continue then, or choose another model.`);
        }
        // A hint of 0, or a date that has passed, would spend every try before the fault could.
        const delayMs = Math.ceil(Math.max(retryAfterMs ?? 0, backoff(count)));
        emit({ type: "retry", attempt, delayMs, reason: sentence(error.message) });
        await sleep(delayMs, undefined, { signal }).catch(() => signal.throwIfAborted());
        if (correction && correction !== told) {
          told = correction;
          tell(correction);
        }
      }
    }
  };
}

/** Doubles each time, less a random part, so that agents which failed together do not return together. */
function backoff(count: number): number {
  return Math.min(FIRST_DELAY_MS * 2 ** (count - 1), LONGEST_DELAY_MS) * (1 - Math.random() / 4);
}

function withNote({ kind, message, details }: ModelError, note: string): ModelError {
  return new ModelError(kind, `${sentence(message)} ${note}`, details);
}
