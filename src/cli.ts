import { resolve } from "node:path";
import { main } from "./frontends/cli/main.ts";
import { codeOf, messageOf } from "./util/errors.ts";
import { EXIT } from "./util/exit.ts";

type Written = (error?: Error | null) => void;

const [, , script = ""] = process.argv;
// When a library forks a script, as the embedded model's runtime does, the binary is started in Node's place.
if (process.versions.bun && /\.[cm]?[jt]s$/.test(script) && process.send) {
  process.argv.splice(1, 1);
  void import(resolve(script));
} else void run();

async function run(): Promise<void> {
  const [stdout, stderr] = [watch(process.stdout), watch(process.stderr)];
  const status = await main(process.argv.slice(2));
  const failure = await stdout();
  // A reader that leaves early, such as `head`, is no failure. Having no room for the output is.
  const isLost = /^(ENOSPC|EDQUOT|EFBIG)$/.test(codeOf(failure) ?? "");
  if (isLost) process.stderr.write(`zencode: The output could not be written: ${messageOf(failure)}\n`);
  await stderr();
  // An idle connection or an open stdin would otherwise keep the process alive.
  process.exit(isLost ? EXIT.failed : status);
}

/**
 * Gives a function that waits until all output has left the process, and resolves to the error if there was one.
 * Nothing simpler than counting the writes tells when they are over on Bun, where an empty write returns at once,
 * and `end` shuts a socket that the calling shell may still need.
 */
function watch(stream: NodeJS.WriteStream): () => Promise<unknown> {
  const write = stream.write.bind(stream) as (...args: unknown[]) => boolean;
  let pending = 0;
  let failure: unknown;
  let wake: (() => void) | undefined;
  function note(error: unknown): void {
    failure ??= error;
    if (failure || pending === 0) wake?.();
  }
  stream.on("error", note);
  stream.write = (...args: unknown[]): boolean => {
    const given = typeof args.at(-1) === "function" ? (args.pop() as Written) : undefined;
    const written: Written = (error) => {
      pending--;
      note(error);
      given?.(error);
    };
    pending++;
    return write(...args, written);
  };
  return () =>
    new Promise((done) => {
      wake = () => done(failure);
      note(undefined);
    });
}
