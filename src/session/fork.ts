import { rmSync } from "node:fs";
import { Ledger, load } from "./ledger.ts";
import { linesOf } from "./lines.ts";
import type { LogFile } from "./log-file.ts";

/** How many characters go in one write. */
const BATCH = 1024 * 1024;

/**
 * Copies a log's entries as they are, those of unknown types too. The original is only read, so it may be in use.
 * Returns the damage that ended the copy early, if any did.
 */
export function copyLog(from: string, to: string, file: LogFile): string | undefined {
  const { good, damage } = load(from, new Ledger(from));
  if (damage && good.bytes === 0) throw new Error(damage);
  try {
    let batch = "";
    for (const { text, number, end } of linesOf(from)) {
      if (number > 1 && good.bytes > 0) batch += batch ? `\n${text}` : text;
      if (end >= good.bytes) break;
      if (batch.length > BATCH) {
        file.append(batch);
        batch = "";
      }
    }
    file.append(batch);
    file.sync();
  } catch (error) {
    rmSync(to, { force: true });
    throw error;
  }
  return damage;
}
