/** Commands, locks and the sandbox all need POSIX, so one line now is kinder than a failure later. */
export function refuseWindows(): void {
  if (process.platform === "win32")
    throw new Error(
      "ZenCode does not run on Windows itself. Run it inside WSL 2: https://learn.microsoft.com/windows/wsl/install",
    );
}

/** For a pause in the work. Left alone, Bun lets garbage grow to several times what is alive. Node's limit is set at launch. */
export function collectGarbage(): void {
  (globalThis as { Bun?: { gc(full: boolean): void } }).Bun?.gc(true);
}
