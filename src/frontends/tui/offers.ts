import type { TurnResult } from "../../kernel/outcome.ts";
import type { AgentLink } from "./agent-link.ts";
import { offerCheck } from "./commands/verify.ts";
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
  #offeredCheck = false;

  constructor(ui: Ui, link: AgentLink, send: (prompt: string) => void) {
    this.#ui = ui;
    this.#link = link;
    this.#send = send;
  }

  async follow({ status, changedFiles }: TurnResult): Promise<void> {
    if (status !== "done") return;
    this.#open = new AbortController();
    const { signal } = this.#open;
    const { agent } = this.#link;
    if (agent.status().mode === "plan") return this.#offerToCarryOut(signal);
    if (changedFiles.length === 0 || this.#offeredCheck) return;
    this.#offeredCheck = true;
    await offerCheck(agent, this.#ui, signal);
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
