import { fstatSync, statSync } from "node:fs";
import { isatty } from "node:tty";
import { ConfigError } from "../../util/errors.ts";

const MAX_MB = 16;
/** How long a pipe may stay silent when there is a prompt already. Some callers leave one open and never write. */
const SILENCE_MS = 3000;

/** What was piped in. With `optional`, a pipe that says nothing is given up on. */
export async function readPiped(optional: boolean): Promise<string> {
  if (isatty(0) || isNullDevice()) return "";
  const chunks: Buffer[] = [];
  let size = 0;
  let gaveUp = false;
  const giveUp = (): void => {
    gaveUp = true;
    process.stderr.write(
      `No piped input in ${SILENCE_MS / 1000} s, so going on without it. Add </dev/null to skip the wait, or save a slow command's output first and add <FILE.\n`,
    );
    process.stdin.destroy();
  };
  const timer = optional ? setTimeout(giveUp, SILENCE_MS) : undefined;
  try {
    for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
      clearTimeout(timer);
      size += chunk.length;
      if (size > MAX_MB * 2 ** 20)
        throw new ConfigError(
          `Piped input is limited to ${MAX_MB} MB. Save it to a file, and name the file in the prompt.`,
        );
      chunks.push(chunk);
    }
  } catch (error) {
    if (!gaveUp) throw error;
  } finally {
    clearTimeout(timer);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}

function isNullDevice(): boolean {
  const input = fstatSync(0);
  return input.isCharacterDevice() && input.rdev === statSync("/dev/null").rdev;
}
