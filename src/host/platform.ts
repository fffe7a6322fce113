/** Commands, locks and the sandbox all need POSIX, so one line now is kinder than a failure later. */
export function refuseWindows(): void {
  if (process.platform === "win32")
    throw new Error(
      "ZenCode does not run on Windows itself. Run it inside WSL 2: https://learn.microsoft.com/windows/wsl/install",
    );
}

interface BunRuntime {
  gc(full: boolean): void;
  unsafe: { setJITPolicy(scale: number): void };
  CryptoHasher: { hash(algorithm: string, data: string | Uint8Array, encoding: "hex"): string };
  spawn(
    argv: string[],
    options: object,
  ): { pid: number; exited: Promise<number>; stdout: { bytes(): Promise<Uint8Array> }; kill(): void };
}

export const { Bun } = globalThis as { Bun?: BunRuntime };

/** For a pause in the work. Left alone, Bun lets garbage grow to several times what is alive. Node's limit is set at launch. */
export function collectGarbage(): void {
  Bun?.gc(true);
}

/** The binary is built to optimise late, which suits an agent's steps, but not a pass over a session or a large tree. */
export function optimiseEarly(): void {
  Bun?.unsafe.setJITPolicy(1);
}
