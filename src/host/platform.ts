/** Commands, locks and the sandbox all need POSIX, so one line now is kinder than a failure later. */
export function refuseWindows(): void {
  if (process.platform === "win32")
    throw new Error(
      "ZenCode does not run on Windows itself. Run it inside WSL 2: https://learn.microsoft.com/windows/wsl/install",
    );
}
