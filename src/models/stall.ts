import type { Reply } from "../kernel/message.ts";
import type { ModelStream } from "../kernel/model.ts";
import { ModelError } from "../util/errors.ts";
import type { WireStream } from "./wire.ts";

/** A longer delay makes a timer fire at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;
/** Each costs the whole wait again. */
const RETRIES = 2;

/** Ends a request that sends no event for `seconds`. Bytes do not count: a gateway pings on after its model has died. */
export async function unlessStalled(
  seconds: number,
  { signal, emit }: ModelStream,
  ask: (stream: WireStream) => Promise<Reply>,
): Promise<Reply> {
  signal.throwIfAborted();
  const request = new AbortController();
  const cancel = (): void => request.abort(signal.reason);
  const stalled = (): void => {
    const message = `The model stalled: it sent nothing for ${seconds} s. If it is only slow, raise "stallSeconds" in settings.`;
    request.abort(new ModelError("transient", message, { retries: RETRIES }));
  };
  const timer = setTimeout(stalled, Math.min(seconds * 1000, LONGEST_TIMER_MS));
  signal.addEventListener("abort", cancel);
  try {
    return await ask({ signal: request.signal, emit, alive: () => void timer.refresh() });
  } catch (error) {
    request.signal.throwIfAborted();
    request.abort(); // or the server might go on writing a reply that nobody reads
    throw error;
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", cancel);
  }
}
