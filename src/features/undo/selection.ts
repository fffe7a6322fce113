import { basename, dirname, join, relative, resolve } from "node:path";
import { orNothing } from "../../host/look.ts";
import { isInside, realPath } from "../../host/paths.ts";
import type { Direction, Gap } from "../../kernel/change.ts";
import { ConfigError } from "../../util/errors.ts";
import { type Histories, netChanges, type TurnBook } from "./ledger.ts";
import { ancestorsOf, gapIn, isCache, isFolder, isWithin } from "./state.ts";

/** The paths that the user named, or everything. */
export class Selection {
  readonly #paths: readonly string[] | undefined;

  constructor(workspace: string, paths: readonly string[] | undefined) {
    this.#paths = paths?.length ? paths.map((path) => inWorkspace(workspace, path)) : undefined;
  }

  get isAll(): boolean {
    return this.#paths === undefined;
  }

  has(path: string): boolean {
    return this.#paths?.some((named) => isWithin(named, path)) ?? true;
  }

  /** The selected paths' histories, with those of the folders that were made or removed for them. */
  of(histories: Histories): Histories {
    const chosen = new Map([...histories].filter(([path]) => this.has(path)));
    for (const folder of this.isAll ? [] : new Set([...chosen.keys()].flatMap(ancestorsOf))) {
      const history = histories.get(folder);
      if (history?.some(({ before, after }) => isFolder(before) !== isFolder(after))) chosen.set(folder, history);
    }
    return chosen;
  }

  /** What going in this direction would reverse. A change of uncertain origin is there only if it was named. */
  work(book: TurnBook, direction: Direction): Histories {
    const unsure = direction === "undo" && !this.isAll ? book.unsure : [];
    return this.of(new Map([...book[direction].histories, ...unsure]));
  }

  /** What the turn did to the selected paths that undo does not cover. */
  gaps(book: TurnBook): Gap[] {
    const unsaved = netChanges(book.made).flatMap((change) => {
      const reason = gapIn(change);
      return reason ? [{ path: change.path, reason }] : [];
    });
    const touches = (path: string): boolean => this.#paths?.some((named) => isWithin(path, named)) ?? true;
    return [...book.gaps.values(), ...unsaved]
      .filter(({ path }) => (this.has(path) || touches(path)) && !(isCache(path) && book.made.has(path)))
      .map(({ path, reason }) => ({ path, reason }));
  }
}

/** The last part is not resolved, so that a link names itself. */
function inWorkspace(workspace: string, path: string): string {
  const absolute = resolve(workspace, path);
  const real = isInside(workspace, absolute)
    ? absolute
    : [
        orNothing(() => join(realPath(workspace, dirname(absolute)), basename(absolute))),
        orNothing(() => realPath(workspace, absolute)),
      ].find((candidate) => candidate !== undefined && isInside(workspace, candidate));
  if (path === "" || real === undefined) throw new ConfigError(`"${path}" is not a path in the workspace.`);
  return relative(workspace, real);
}
