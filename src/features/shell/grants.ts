import type { Destination, Gate } from "../../host/sandbox/sandbox.ts";
import type { Job } from "../../host/shell.ts";
import type { FeatureHost } from "../../kernel/feature.ts";
import type { Call } from "../../kernel/message.ts";
import type { Effect } from "../../kernel/tool.ts";

export type Grant = Extract<Effect, { type: "secret" | "port" | "network" }>;

/** `jobs` were running when its turn ended, and a yes lasts as long as they do. `said` is the user's reason for a no. */
type Answer = { isYes: boolean; said?: string; jobs?: readonly Job[] };

/** A command that tries host after host must not keep the user answering. */
const MOST_NOES = 3;
const MOST_NOTES = 4;
/** Few programs wait longer for a connection. */
const PATIENT_MS = 5000;
const NEVER = new AbortController().signal;

/** Decides what commands get beyond the sandbox: by the rules, or else by a question whose answer holds for the turn. */
export class Grants implements Gate {
  readonly #host: FeatureHost;
  readonly #answers = new Map<string, Answer>();
  /** Sentences that the model has yet to get, and those that the user has had in this turn. */
  readonly #news = new Set<string>();
  readonly #warned = new Set<string>();
  #subject = { callId: "sandbox", title: "a command", noes: 0 };
  /** Between turns nobody is asked. */
  #turn: AbortSignal | undefined;
  #questions: Promise<void> = Promise.resolve();
  #waited = 0;
  #askedAt: number | undefined;

  constructor(host: FeatureHost) {
    this.#host = host;
  }

  async duringTurn<T>(work: () => Promise<T>, signal: AbortSignal): Promise<T> {
    this.#turn = signal;
    this.#warned.clear();
    try {
      return await work();
    } finally {
      this.#turn = undefined;
      await this.#questions;
      const jobs = this.#host.shell.jobs().filter((job) => job.running);
      for (const answer of this.#answers.values()) answer.jobs ??= jobs;
    }
  }

  /** Names the command that questions are about from now on. Commands share a loopback, so a job may be the true cause. */
  about(title: string, callId = "sandbox"): void {
    const hasJobs = this.#host.shell.jobs().some((job) => job.running);
    this.#subject = { callId, title: hasJobs ? `${title}  # or a running job` : title, noes: 0 };
  }

  async admit(destination: Destination): Promise<boolean> {
    const what = destination.type === "port" ? `port ${destination.target} of the user's machine` : destination.target;
    if (this.#host.mode() === "plan") {
      this.report(`The sandbox refused a connection to ${what}, since plan mode has no network.`);
      return false;
    }
    if ((await this.#decision(destination)) === "allow") return true;
    const registries = (await import("./registries.ts")).registriesWith(destination, this.#host.paths);
    if (registries) await this.ask(registries, "needs the project's package registries");
    await this.ask([destination], undefined, true);
    if ((await this.#decision(destination)) === "allow") return true;
    this.refuse(`a connection to ${what}`, destination);
    return false;
  }

  async isGranted(port: number): Promise<boolean> {
    return (await this.granted([{ type: "port", target: String(port) }])).length > 0;
  }

  granted(grants: readonly Grant[]): Promise<Grant[]> {
    return this.#having("allow", grants);
  }

  undecided(grants: readonly Grant[]): Promise<Grant[]> {
    return this.#having("ask", grants);
  }

  /** Takes note of a yes that was given along with the command itself. */
  accept(grants: readonly Grant[]): void {
    for (const grant of grants) this.#answers.set(keyOf(grant), { isYes: true });
  }

  /** One question for all that are undecided. With `isTried`, one that a rule forbids is listed in the turn's result too. */
  ask(grants: readonly Grant[], purpose?: string, isTried = false): Promise<void> {
    const { main, approve } = this.#host;
    const put = async (): Promise<void> => {
      const [signal, subject] = [this.#turn, this.#subject];
      const forbidden = isTried ? (await this.#having("deny", grants)).filter((one) => !this.#answerTo(one)) : [];
      const effects = [...(await this.undecided(grants)), ...forbidden];
      if (!signal || effects.length === 0 || subject.noes >= MOST_NOES) return;
      const call: Call = { type: "call", id: subject.callId, name: "bash", input: "{}" };
      const title = purpose ? `${subject.title}  # ${purpose}` : subject.title;
      this.#askedAt = Date.now();
      const refused = await main.authorize(call, { title, effects }, signal);
      if (!refused && effects.every(({ type }) => type !== "secret") && Date.now() - this.#askedAt > PATIENT_MS) {
        this.#news.add("A connection waited for the user, who allowed it. If it timed out meanwhile, try again.");
      }
      if (refused && approve && forbidden.length === 0) subject.noes++;
      const said = /They said: .*/s.exec(refused?.message ?? "")?.[0];
      for (const effect of effects) this.#answers.set(keyOf(effect), { isYes: !refused, said });
    };
    // Only an interrupt rejects, and that leaves it undecided.
    this.#questions = this.#questions
      .then(put)
      .catch(() => {})
      .finally(() => {
        this.#waited = this.waitedMs();
        this.#askedAt = undefined;
      });
    return this.#questions;
  }

  waitedMs(): number {
    return this.#waited + (this.#askedAt === undefined ? 0 : Date.now() - this.#askedAt);
  }

  refuse(what: string, ...grants: Grant[]): void {
    const rules = grants.map(({ type, target }) => `${type}(${target})`).join(", ");
    const said = grants.map((grant) => this.#answerTo(grant)?.said).find(Boolean);
    this.report(`The sandbox refused ${what}. The user can allow it with the rule ${rules}.${said ? ` ${said}` : ""}`);
  }

  report(text: string): void {
    if (this.#news.size < MOST_NOTES) this.#news.add(text);
    if (this.#warned.has(text) || this.#warned.size >= MOST_NOTES * MOST_NOES) return;
    this.#warned.add(text);
    this.#host.main.warn(text.replace("the user's machine", "this machine").replace("The user can", "You can"));
  }

  /** What the model has not been told yet. It waits for open questions, since a command may give up before the answer. */
  async takeNews(): Promise<string[]> {
    await this.#questions;
    const news = [...this.#news];
    this.#news.clear();
    return news;
  }

  /** For when a rule has been removed. */
  forget(): void {
    this.#answers.clear();
  }

  async #having(decision: "allow" | "ask" | "deny", grants: readonly Grant[]): Promise<Grant[]> {
    const distinct = [...new Map(grants.map((grant) => [keyOf(grant), grant])).values()];
    const decisions = await Promise.all(distinct.map((grant) => this.#decision(grant)));
    return distinct.filter((_, index) => decisions[index] === decision);
  }

  async #decision(grant: Grant): Promise<"allow" | "ask" | "deny"> {
    const { decision } = await this.#host.policy.judge([grant], this.#host.mode(), NEVER);
    const answer = decision === "ask" ? this.#answerTo(grant) : undefined;
    return answer ? (answer.isYes ? "allow" : "deny") : decision;
  }

  #answerTo(grant: Grant): Answer | undefined {
    const answer = this.#answers.get(keyOf(grant));
    if (!answer?.jobs) return answer;
    // A secret is offered before any need is proven, so a no to one holds for the session.
    const lasts = grant.type === "secret" ? !answer.isYes : answer.isYes && answer.jobs.some((job) => job.running);
    return lasts ? answer : undefined;
  }
}

function keyOf(grant: Grant): string {
  return `${grant.type} ${grant.target} ${grant.type === "network" && Boolean(grant.private)}`;
}
