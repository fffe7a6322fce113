import { resolve } from "node:path";
import { outputLimit } from "../../host/output.ts";
import { type Paths, realPath, shownPath, withHome } from "../../host/paths.ts";
import type { Model } from "../../kernel/model.ts";
import type { Session } from "../../kernel/session/session.ts";
import type { Action, Effect, Live, Output } from "../../kernel/tool.ts";
import type { Policy } from "../../permissions/policy.ts";
import { explained } from "./wording.ts";

export interface FileNeeds {
  readonly paths: Paths;
  readonly policy: Pick<Policy, "mayRead">;
  readonly session: Pick<Session, "putBlob">;
  model(): Model;
}

export interface FileContext {
  readonly needs: FileNeeds;
  /** By real path, the fingerprint that each file had when this agent last read or wrote it. */
  readonly seen: Map<string, string>;
}

/** A path as the model gave it, made absolute, with its links followed, and as it is shown. */
export type Target = { given: string; via: string; real: string; shown: string };

const MAX_PATH = 4096;
const ROOM_FOR_NOTES = 500;

export function targetOf({ workspace, home }: Paths, given: string): Target {
  if (given.includes("\0")) throw new Error("A path cannot hold a NUL character.");
  if (given.length > MAX_PATH) throw new Error(`A path cannot be over ${MAX_PATH} characters long.`);
  try {
    const path = withHome(home, given);
    const real = realPath(workspace, path);
    return { given, via: resolve(workspace, path), real, shown: shownPath(workspace, real) };
  } catch (error) {
    throw explained(error, `Cannot use ${given}`);
  }
}

export function effectOn({ real, via }: Target, type: "read" | "write"): Effect {
  return { type, target: real, ...(via !== real && { via }) };
}

/** What was judged is the real path, so the call must still lead there. */
export function assertUnmoved(paths: Paths, target: Target): void {
  if (targetOf(paths, target.given).real !== target.real) {
    throw new Error(`${target.given} now leads somewhere else, so nothing was done. Try again.`);
  }
}

/** An action that touches nothing until it has been allowed. */
export function reading(paths: Paths, target: Target, title: string, run: (live: Live) => Promise<Output>): Action {
  return {
    title,
    effects: [effectOn(target, "read")],
    async run(live) {
      assertUnmoved(paths, target);
      return run(live).catch((error: unknown) => {
        throw explained(error, `Cannot read ${target.shown}`);
      });
    },
  };
}

/** How many characters a result may hold, beside its notes, and not be cut in the middle. */
export function roomFor(needs: FileNeeds): number {
  return outputLimit(needs.model().contextWindow) - ROOM_FOR_NOTES;
}
