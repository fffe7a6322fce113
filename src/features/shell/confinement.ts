import { absolutePath, isInProject } from "../../host/paths.ts";
import { isCredential } from "../../host/protected-paths.ts";
import type { Confinement } from "../../host/sandbox/sandbox.ts";
import type { CommandAccess, FeatureHost } from "../../kernel/feature.ts";
import type { Effect } from "../../kernel/tool.ts";
import type { Needs } from "../../permissions/commands/needs.ts";
import { titleOf } from "./command-text.ts";
import { type Grant, Grants } from "./grants.ts";
import { notesOn } from "./refusals.ts";
import type { SecretNeeds } from "./secret-needs.ts";

export type Asked = { command: string; access?: "network" | "full"; background?: boolean };

/** How a command will run. `start` is for once its effects have been allowed, and may ask for secrets. */
export type CommandPlan = { effects: Effect[]; start(callId?: string): Promise<Confinement | undefined> };

/** Anything shorter may be a stand-in such as `placeholder`, which the project's source has too. */
const REAL_KEY = /^\S{16,}$/;

/** Gives each command its place in the sandbox or outside it, with the secrets that it may read. */
export class Confiner implements CommandAccess {
  readonly grants: Grants;
  readonly #host: FeatureHost;
  /** Every secret that a command has wanted, since a yes to one holds for the others too. */
  readonly #offered = new Set<string>();
  /** Those that a command has complained of, which the next one asks for. */
  #missed: readonly string[] = [];
  #hasWarned = false;
  #reads: typeof import("../../permissions/commands/reads.ts") | undefined;
  #secretNeeds: Promise<SecretNeeds> | undefined;

  constructor(host: FeatureHost) {
    this.#host = host;
    this.grants = new Grants(host);
  }

  /** Calls are scheduled without a pause, so the parser that `onlyReads` needs must be there by then. */
  async loadParser(): Promise<void> {
    this.#reads ??= await import("../../permissions/commands/reads.ts");
  }

  onlyReads({ command, access, background }: Partial<Record<keyof Asked, unknown>>, isSandboxed: boolean): boolean {
    if (typeof command !== "string" || access || background) return false;
    return this.#reads?.onlyReads(command, this.#host.paths, isSandboxed) ?? false;
  }

  async plan(asked: Asked, signal: AbortSignal): Promise<CommandPlan> {
    const { command, access } = asked;
    const { policy, mode, approve } = this.#host;
    const network = access === "network";
    const [inside, outside] = [effectsOf(command, true, network), effectsOf(command, false, network)];
    const unconfined = { effects: outside, start: async () => undefined };
    if (mode() === "yolo" || access === "full" || !(await this.#hasSandbox())) return unconfined;

    const needs = await this.#needsOf(command);
    const decision = async (effects: Effect[]): Promise<string> =>
      (await policy.judge(effects, mode(), signal)).decision;
    const fullAccess = mode() === "plan" ? undefined : needs.fullAccess;
    if (fullAccess === "surely") return unconfined;
    if (fullAccess === "likely") {
      // If there is a question anyway, it had better be the one that lets the command work.
      const [within, without] = [await decision(inside), await decision(outside)];
      if (without === "allow" || (without === "ask" && within === "ask")) return unconfined;
    }
    return this.#confined(asked, needs, async () => approve !== undefined && (await decision(inside)) === "ask");
  }

  async confine(command: string, signal: AbortSignal): Promise<Confinement | undefined> {
    const { policy, mode, shell } = this.#host;
    if (mode() === "yolo" || !(await shell.sandbox()).available) return undefined;
    const allows = async (sandboxed: boolean): Promise<boolean> =>
      (await policy.judge(effectsOf(command, sandboxed, sandboxed), mode(), signal)).decision === "allow";
    if (await allows(false)) return undefined;
    const access = (await allows(true)) ? "network" : undefined;
    return (await this.#confined({ command, access }, await this.#needsOf(command), async () => false)).start();
  }

  /** `isAsked` says whether the command itself raises a question, which then carries all that it needs. */
  async #confined(
    { command, access, background }: Asked,
    needs: Needs,
    isAsked: () => Promise<boolean>,
  ): Promise<CommandPlan> {
    const network = access === "network";
    const effects = effectsOf(command, true, network);
    const gate = needs.isOffline ? undefined : this.grants;
    const { paths, mode, approve } = this.#host;
    // The sandbox finds only the project's own env files by itself.
    const foreign = needs.envFiles.filter((path) => !isInProject(paths, path));
    if (mode() === "plan") {
      return { effects, start: async () => ({ network, gate, readOnlyWorkspace: true, hidden: foreign }) };
    }

    const mayWant = gate || needs.envFiles.length > 0 || command.includes("$");
    const { named = [], likely = [] } = mayWant ? await (await this.#secrets()).of(command, needs) : {};
    for (const name of [...named, ...likely]) this.#offered.add(name);
    // With nobody to ask, a guess would be listed as denied in a run that never needed it.
    const needed = [...named, ...(gate ? this.#missed : []), ...(approve ? likely : [])];
    const wanted = await this.#withPorts(await this.grants.undecided(secretGrants(needed)), network);
    const carried = wanted.length > 0 && (await isAsked());
    return {
      effects: [...effects, ...(carried ? wanted : [])],
      start: async (callId) => {
        this.grants.about(titleOf(command), callId);
        if (gate) this.#missed = [];
        if (carried) this.grants.accept(wanted);
        else if (wanted.length > 0) await this.#offer(wanted);
        const secrets = await this.maskSecrets();
        const hidden = foreign.filter((path) => !secrets.some((name) => absolutePath(paths, name) === path));
        // A job could go on changing protected files long after git has finished.
        return { network, gate, git: needs.git !== undefined && !background, secrets, hidden };
      },
    };
  }

  /** Masks the values of every secret that commands may read, and returns their names. */
  async maskSecrets(): Promise<string[]> {
    const { paths, policy, keys, mode } = this.#host;
    // A hidden variable was set somewhere, such as in ~/.zshrc or .envrc, and those can be read.
    const exported = Object.entries(paths.env).flatMap(([name, value = ""]) => (isCredential(name) ? value : []));
    if (mode() !== "yolo") keys.hide(exported.filter((value) => REAL_KEY.test(value)));
    const ruled = policy.allowRules().filter(({ kind }) => kind === "secret");
    if (ruled.length + this.#offered.size === 0) return [];
    const { secretsAtHand, valuesOf } = await import("../../host/secrets.ts");
    // Yolo mode would grant whatever is at hand, and mask what no rule names.
    const atHand = mode() === "yolo" ? [] : [...secretsAtHand(paths), ...this.#offered];
    const named = ruled.flatMap(({ pattern = "*" }) => (pattern.includes("*") ? [] : pattern));
    const names = (await this.grants.granted(secretGrants([...atHand, ...named]))).map(({ target }) => target);
    keys.hide(names.flatMap((name) => valuesOf(paths, name)));
    return names;
  }

  notes(command: string, sandbox: Confinement | undefined, output: string, failed: boolean): Promise<string[]> {
    const context = { host: this.#host, grants: this.grants, reportSecrets: this.#reportSecrets.bind(this) };
    return notesOn(context, { command, sandbox, output, failed });
  }

  async #reportSecrets({ gate, secrets = [] }: Confinement, complaints: string): Promise<boolean> {
    const missed = await (await this.#secrets()).missedIn(complaints, secrets);
    const [grants, all] = [secretGrants(missed), missed.join(", ")];
    // Nobody can answer, so this only lists them in the turn's result.
    if (gate && !this.#host.approve)
      await this.grants.ask(await this.#withPorts(await this.grants.undecided(grants), false));
    const isOpen = (await this.grants.undecided(grants)).length > 0;
    if (isOpen && gate) {
      this.#missed = missed;
      for (const name of missed) this.#offered.add(name);
      this.grants.report(`The sandbox hid ${all}. If the command is run again, it asks first.`);
    } else if (isOpen) this.grants.report(`The sandbox hid ${all}. A command that names it asks first.`);
    else if (missed.length > 0) this.grants.refuse(`to show ${all}`, ...grants);
    return missed.length > 0;
  }

  async #offer(wanted: readonly Grant[]): Promise<void> {
    await this.grants.ask(wanted);
    const granted = await this.grants.granted(wanted);
    const refused = wanted.filter((grant) => grant.type === "secret" && !granted.includes(grant));
    if (refused.length > 0) this.grants.refuse(`to show ${refused.map(({ target }) => target).join(", ")}`, ...refused);
  }

  /** An env file says which database the app will connect to next, so that goes in the same question. */
  async #withPorts(secrets: readonly Grant[], network: boolean): Promise<Grant[]> {
    if (secrets.length === 0 || network) return [...secrets];
    const { servicePortsIn } = await import("./secret-needs.ts");
    const ports = secrets.flatMap(({ target }) => servicePortsIn(this.#host.paths, target));
    return [...secrets, ...(await this.grants.undecided(ports.map((target) => ({ type: "port", target }))))];
  }

  async #needsOf(command: string): Promise<Needs> {
    const { paths, settings } = this.#host;
    return (await import("../../permissions/commands/needs.ts")).needsOf(command, paths, settings.sandbox?.writable);
  }

  #secrets(): Promise<SecretNeeds> {
    this.#secretNeeds ??= import("./secret-needs.ts").then(({ SecretNeeds }) => new SecretNeeds(this.#host));
    return this.#secretNeeds;
  }

  async #hasSandbox(): Promise<boolean> {
    const status = await this.#host.shell.sandbox();
    const text = status.available
      ? status.limit && `${status.limit.reason} ${status.limit.fix}`
      : `There is no sandbox, so each command needs approval: ${status.reason} ${status.fix}`;
    if (text && !this.#hasWarned) this.#host.main.warn(text);
    this.#hasWarned = true;
    return status.available;
  }
}

function effectsOf(command: string, sandboxed: boolean, network: boolean): Effect[] {
  const exec: Effect = { type: "exec", target: command, sandboxed };
  return network ? [exec, { type: "network", target: "*" }] : [exec];
}

function secretGrants(names: readonly string[]): Grant[] {
  return names.map((target) => ({ type: "secret", target }));
}
