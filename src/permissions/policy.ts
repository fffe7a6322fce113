import type { Mode } from "../core/approval.ts";
import type { Effect } from "../core/tool.ts";
import { isInside } from "../host/paths.ts";
import type { Place } from "../host/place.ts";
import type { Settings } from "../settings/schema.ts";
import { type Objection, question, refusal, type Verdict, verdictOf } from "./verdict.ts";

export interface Policy {
  judge(effects: readonly Effect[], mode: Mode, signal: AbortSignal): Promise<Verdict>;
  /** Whether a search or listing, once it is allowed, may show this real path. */
  mayRead(path: string): boolean;
  /** Runs `ask` once every earlier question has been answered or withdrawn. */
  inTurn<T>(ask: () => Promise<T>): Promise<T>;
}

export function createPolicy({ place }: { place: Place; settings: Settings }): Policy {
  let lastQuestion: Promise<unknown> = Promise.resolve();

  function object(effect: Effect, mode: Mode): Objection | undefined {
    if (mode === "yolo") return undefined;
    const changes =
      effect.type === "write" ||
      (effect.type === "exec" && !effect.sandboxed) ||
      ("readOnly" in effect && !effect.readOnly);
    if (mode === "plan" && changes) return refusal("Plan mode changes nothing.", "--mode yolo");
    switch (effect.type) {
      case "read":
      case "write":
        if (!isInside(place.workspace, effect.target)) return question(`${effect.target} is outside the workspace.`);
        return mode === "ask" && changes ? question("Ask mode asks before each write.") : undefined;
      case "exec":
        if (!effect.sandboxed) return question("It would run without a sandbox.");
        return mode === "ask" ? question("Ask mode asks before each command.") : undefined;
      case "network":
        return question("It needs the network.");
      default:
        return effect.type === "mcp" || changes ? question("Undo cannot cover what this tool does.") : undefined;
    }
  }

  return {
    judge: async (effects, mode) => verdictOf(effects.map((effect) => object(effect, mode))),
    mayRead: () => true,
    inTurn(ask) {
      const answered = lastQuestion.then(ask);
      lastQuestion = answered.catch(() => {});
      return answered;
    },
  };
}
