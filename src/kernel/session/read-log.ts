import type { Paths } from "../../host/paths.ts";
import type { Entry } from "../event.ts";
import type { Header } from "./format.ts";
import { logPath, type Shelf } from "./ids.ts";
import { Ledger, load } from "./ledger.ts";

/** `damage` says why the entries end early, if they do. */
export type WholeLog = { header: Header | undefined; entries: readonly Entry[]; damage: string | undefined };

/** All of a log that can be read. It takes no lock and mends nothing. */
export function readLog(paths: Paths, shelf: Shelf, id: string): WholeLog {
  const path = logPath(paths.projectDir, shelf, id);
  const ledger = new Ledger(path);
  const { header, damage } = load(path, ledger);
  return { header, entries: [...ledger.entries()], damage };
}
