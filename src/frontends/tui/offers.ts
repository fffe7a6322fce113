import type { Ui as CommandUi } from "../../kernel/extension.ts";
import type { TurnResult } from "../../kernel/outcome.ts";
import type { AgentLink } from "./agent-link.ts";
import type { Ui } from "./ui.ts";

const CARRY_OUT = [
  { label: "Yes", detail: "in auto mode", value: "auto" },
  { label: "Yes, asking before each change", value: "ask" },
  { label: "No, keep planning", value: undefined },
] as const;

/** Questions that follow a turn. None has to be answered: sending anything else withdraws it. */
export class Offers {
  readonly #ui: Ui;
  readonly #link: AgentLink;
  readonly #send: (prompt: string) => void;
  #open = new AbortController();

  constructor(ui: Ui, link: AgentLink, send: (prompt: string) => void) {
    this.#ui = ui;
    this.#link = link;
    this.#send = send;
  }

  async follow(result: TurnResult, commandUi: CommandUi): Promise<void> {
    if (result.status !== "done") return;
    this.#open = new AbortController();
    const { signal } = this.#open;
    const { agent } = this.#link;
    if (agent.status().mode === "plan") return this.#offerToCarryOut(signal);
    await agent.offer(result, commandUi, signal);
  }

  withdraw(): void {
    this.#open.abort();
  }

  async #offerToCarryOut(signal: AbortSignal): Promise<void> {
    const mode = await this.#ui.confirm("Carry out this plan?", CARRY_OUT, signal);
    if (!mode) return;
    await this.#link.configure({ mode });
    this.#send("Carry out the plan.");
  }
}
