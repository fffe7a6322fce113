/** Runs each piece of work after the one before. One that is aborted while it waits leaves at once, and never runs. */
export function oneAtATime(): <T>(work: (waited: boolean) => Promise<T>, signal: AbortSignal) => Promise<T> {
  let last: Promise<unknown> = Promise.resolve();
  let length = 0;
  return (work, signal) =>
    new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const waited = length++ > 0;
      const leave = (): void => reject(signal.reason);
      signal.addEventListener("abort", leave);
      last = last
        .then(() => {
          signal.removeEventListener("abort", leave);
          signal.throwIfAborted();
          return work(waited);
        })
        .then(resolve, reject)
        .finally(() => length--);
    });
}
