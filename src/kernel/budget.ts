import type { Settings } from "../settings/schema.ts";
import { LimitError } from "../util/errors.ts";
import { plural } from "../util/words.ts";
import { addCost, addUsage, NO_USAGE, type Usage } from "./message.ts";
import type { Spent } from "./session/state.ts";

/** What an agent and its subagents spend, and the limits on it. */
export class Budget {
  /** These three are the current turn's. */
  steps = 0;
  usage: Usage = NO_USAGE;
  costUsd: number | null = 0;
  /** The known cost since the agent was opened. */
  readonly #total: { usd: number };
  readonly #limits: Pick<Settings, "maxSteps" | "maxCost">;

  /** Agents that work for `parent` add to its total, so that one cost limit covers them all. */
  constructor(limits: Pick<Settings, "maxSteps" | "maxCost">, parent?: Budget) {
    this.#limits = limits;
    this.#total = parent ? parent.#total : { usd: 0 };
  }

  startTurn(): void {
    [this.steps, this.usage, this.costUsd] = [0, NO_USAGE, 0];
  }

  charge(spent: Spent): void {
    this.addToTurn(spent);
    this.#total.usd += spent.costUsd ?? 0;
  }

  /** For what is in the total already. */
  addToTurn({ usage, costUsd }: Spent): void {
    this.usage = addUsage(this.usage, usage);
    this.costUsd = addCost(this.costUsd, costUsd);
  }

  /** Throws if there may be no further step. */
  check(): void {
    const { maxSteps } = this.#limits;
    if (maxSteps !== undefined && this.steps >= maxSteps) {
      throw new LimitError(`The limit of ${plural(maxSteps, "step")} in one turn (--max-steps) was reached.`);
    }
    this.checkCost();
  }

  /** Comes before each request, since what a request will cost is known only after it. */
  checkCost(): void {
    const { maxCost } = this.#limits;
    if (maxCost === undefined) return;
    if (this.costUsd === null) {
      throw new LimitError(
        "The server did not say how many tokens it used, so the cost limit (--max-cost) cannot be kept. Remove it, or use --max-steps.",
      );
    }
    if (this.#total.usd >= maxCost) {
      const spent = Number(this.#total.usd.toPrecision(4));
      throw new LimitError(`The cost limit of $${maxCost} (--max-cost) was reached: $${spent} has been spent.`);
    }
  }
}
