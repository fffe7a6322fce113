import { Ledger, load } from "./ledger.ts";
import { linesOf } from "./lines.ts";
import type { LogFile } from "./log-file.ts";

/** How many characters go in one write. */
const BATCH = 1024 * 1024;

/**
 * Copies a log's entries as they are, those of unknown types too. The original is only read, so it may be in use.
 * Returns the damage that ended the copy early, if any did.
 */
export function copyLog(from: string, file: LogFile): string | undefined {
  const { good, damage } = load(from, new Ledger(from));
  if (damage && good.bytes === 0) throw new Error(damage);
  file.fill(batchesOf(from, good.bytes));
  return damage;
}

/** The lines after the header, up to that many bytes. */
function* batchesOf(path: string, bytes: number): Generator<string> {
  let batch = "";
  for (const { text, number, end } of linesOf(path)) {
    if (number > 1 && bytes > 0) batch += batch ? `\n${text}` : text;
    if (end >= bytes) break;
    if (batch.length > BATCH) {
      yield batch;
      batch = "";
    }
  }
  yield batch;
}
