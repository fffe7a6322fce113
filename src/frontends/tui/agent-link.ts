import type { AgentStatus, FullAgent } from "../../agent/agent.ts";
import type { AgentOptions } from "../../agent/api.ts";

export type Changes = Parameters<FullAgent["configure"]>[0];

/** The open agent. A change of session replaces it, and the user's choices carry over to the next. */
export class AgentLink {
  options: AgentOptions;
  /** Taken when something changes, so that drawing a frame never counts anything. */
  status: AgentStatus | undefined;
  #agent: FullAgent | undefined;
  #announce: (() => void) | undefined;
  /** Resolves when the first agent is open. */
  readonly opened = new Promise<void>((resolve) => {
    this.#announce = resolve;
  });

  constructor(options: AgentOptions) {
    this.options = options;
  }

  get isOpen(): boolean {
    return this.#agent !== undefined;
  }

  get agent(): FullAgent {
    if (!this.#agent) throw new Error("No session is open. Use /new or /resume.");
    return this.#agent;
  }

  async open(session = this.options.session): Promise<void> {
    const { openAgent } = await import("../../agent/agent.ts");
    this.#agent = await openAgent({ ...this.options, session }, { interactive: true });
    this.#announce?.();
    this.refresh();
  }

  /** If the other session cannot be opened, this one goes on. */
  async switchTo(session: NonNullable<AgentOptions["session"]>): Promise<void> {
    const resume = this.resumableId();
    await this.close();
    try {
      await this.open(session);
    } catch (error) {
      await this.open({ resume });
      throw error;
    }
  }

  async configure(changes: Changes): Promise<void> {
    const provider = (model = this.agent.status().model): string | undefined => model.split("/")[0];
    const leavesProvider = provider(changes.model) !== provider();
    await this.agent.configure(changes);
    // What was given for one provider must not follow the user to another.
    const dropped = leavesProvider ? { baseUrl: undefined, apiKey: undefined, contextWindow: undefined } : {};
    this.options = { ...this.options, ...dropped, ...changes };
    this.refresh();
  }

  refresh(): void {
    this.status = this.#agent?.status() ?? this.status;
  }

  /** A session with no turns has nothing to resume. */
  resumableId(): string | undefined {
    return this.#agent?.turns().length ? this.#agent.sessionId : undefined;
  }

  async close(): Promise<void> {
    const agent = this.#agent;
    this.#agent = undefined;
    await agent?.close();
  }
}
