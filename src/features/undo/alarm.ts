import type { Gap } from "../../kernel/change.ts";
import type { Progress } from "../../kernel/event.ts";
import { gapKey } from "./ledger.ts";

const MOST_NAMED = 3;

/** Tells the user of a loss at once, and once. */
export class Alarm {
  readonly #emit: ((progress: Progress) => void) | undefined;
  readonly #told = new Set<string>();

  constructor(emit: ((progress: Progress) => void) | undefined) {
    this.#emit = emit;
  }

  raise(losses: readonly Gap[]): void {
    const fresh = losses.filter((loss) => !this.#told.has(gapKey(loss)));
    if (fresh.length === 0) return;
    for (const loss of fresh) this.#told.add(gapKey(loss));
    const named = fresh.slice(0, MOST_NAMED).map(({ path, reason }) => (path === "." ? reason : `${path} ${reason}`));
    const more = fresh.length > MOST_NAMED ? `; and ${fresh.length - MOST_NAMED} more` : "";
    const text = `Undo cannot bring this back: ${named.join("; ")}${more}.`;
    this.#emit?.({ type: "notice", level: "warning", text: text.toWellFormed().replaceAll("\n", "\\n") });
  }
}
