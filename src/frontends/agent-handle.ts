import type { AgentStatus, FullAgent } from "../agent/agent.ts";
import type { AgentOptions, Reconfiguration } from "../agent/api.ts";
import type { Harness, Inheritance } from "../agent/open.ts";
import { reconfigured } from "../agent/options.ts";
import { locate, type Paths } from "../host/paths.ts";
import type { Job } from "../host/shell.ts";

/** A front end's open agent. A change of session replaces it, and the user's choices carry over to the next. */
export class AgentHandle {
  /** What the agent was opened with, and the user's changes since. */
  options: AgentOptions;
  readonly #harness: Harness;
  #agent: FullAgent | undefined;

  constructor(options: AgentOptions, harness: Harness = {}) {
    this.options = options;
    this.#harness = harness;
  }

  get isOpen(): boolean {
    return this.#agent !== undefined;
  }

  get agent(): FullAgent {
    if (!this.#agent) throw new Error("No session is open. Use /new or /resume.");
    return this.#agent;
  }

  get paths(): Paths {
    return locate(this.options.cwd, this.options.env);
  }

  get runningJobs(): Job[] {
    return this.#agent?.shell.jobs().filter((job) => job.running) ?? [];
  }

  async open(session = this.options.session, inherited?: Inheritance): Promise<void> {
    const { openAgent } = await import("../agent/agent.ts");
    this.#agent = await openAgent({ ...this.options, session }, { ...this.#harness, inherited });
  }

  /** Jobs go on. If the other session cannot be opened, this one goes on. */
  async switchTo(session: NonNullable<AgentOptions["session"]>): Promise<void> {
    const resume = this.resumableId();
    const inherited = this.#agent?.handOver();
    await this.close();
    try {
      await this.open(session, inherited);
    } catch (error) {
      await this.open({ resume }, inherited);
      throw error;
    }
  }

  async configure(changes: Reconfiguration): Promise<void> {
    const { model } = this.agent.status();
    await this.agent.configure(changes);
    this.options = reconfigured(this.options, model, changes);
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

export function tokensInUse({ context }: AgentStatus): number {
  return Object.values(context).reduce((sum, tokens) => sum + tokens, 0);
}
