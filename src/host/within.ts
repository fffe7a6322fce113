/** Whether `work` finished before the time ran out and before the signal fired. */
export function within(work: Promise<unknown>, ms: number, signal?: AbortSignal): Promise<boolean> {
  return new Promise((resolve) => {
    const finish = (inTime: boolean): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", giveUp);
      resolve(inTime);
    };
    const giveUp = (): void => finish(false);
    const timer = setTimeout(giveUp, Math.max(0, Math.min(ms, 2 ** 31 - 1)));
    signal?.addEventListener("abort", giveUp);
    if (signal?.aborted) giveUp();
    work.then(() => finish(true), giveUp);
  });
}
