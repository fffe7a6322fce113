import type { Journal } from "../../kernel/change.ts";
import type { ActionCommand, Ui } from "../../kernel/extension.ts";
import {
  type Feature,
  type FeatureHost,
  type FeatureLoop,
  type FeatureParts,
  serviceOf,
} from "../../kernel/feature.ts";
import type { Verification } from "../../kernel/outcome.ts";
import type { Planned } from "../../kernel/tool.ts";
import { isObject } from "../../util/json.ts";
import { Evidence, failingCheck } from "./evidence.ts";
import { detectCheck } from "./project-files.ts";
import type { VerifySettings } from "./settings.ts";
import { ownRecords, workOf } from "./turn-work.ts";

interface VerifyState {
  /** `/verify` changes them. */
  settings: VerifySettings;
  /** These two are the current turn's. */
  verification: Verification | null;
  /** Caches that the check wrote. They can be undone, but are not named among the changed files. */
  byproducts: ReadonlySet<string>;
  /** Whether the last turn made the check test less. */
  cutsTests?: boolean;
  /** It is never stored: another process has another environment. */
  last?: LastCheck;
}

export interface LastCheck {
  /** The command, the mode and which jobs were running. */
  key: string;
  passed: boolean;
  turn: number;
  /** These two are from when the check had ended, so that its own writes count as no change. */
  fingerprint: string | undefined;
  time: number;
}

export type CheckContext = FeatureHost & FeatureLoop & { journal: Journal; state: VerifyState };

/** Commands that mend a failure without changing a file, such as `pip install`, `git commit` or `docker compose up`. */
const REACHES_OUTSIDE = /\b(install|add|sync|download|fetch|get|start|restart|up|commit|migrate|createdb)\b/;

const OFFER = [
  { label: "Yes", detail: "failures go back to the model", value: true },
  { label: "No", detail: "do not ask again in this folder", value: false },
];

export default {
  open: openVerify,
  settings: () => import("./settings.ts"),
} satisfies Feature;

/** When the model stops, runs the project's check, and sends a failure back to it. */
function openVerify(host: FeatureHost): FeatureParts {
  const { session } = host.main;
  const state: VerifyState = { settings: host.settings.verify ?? {}, verification: null, byproducts: new Set() };
  const context = (): CheckContext => ({ ...host, ...host.main, journal: serviceOf(host, "journal"), state });
  const rounds = (): Promise<typeof import("./rounds.ts")> => import("./rounds.ts");
  const evidence = new Evidence(host);
  let hasOffered = false;

  /** It holds from now on, and is saved with the user's own settings for this folder. */
  async function set(command: string | false, ui: Ui): Promise<void> {
    await host.save("folder", ["verify"], (saved) => (command && isObject(saved) ? { ...saved, command } : command));
    state.settings = { ...state.settings, command: command || undefined, off: !command };
    if (command) ui.say(`${command} now runs after each turn that changes files. /verify off stops that.`);
    else ui.say("No check runs in this folder now. /verify COMMAND sets one.");
  }

  async function suggest(options?: { quick?: boolean }): Promise<string | undefined> {
    return state.settings.command || state.settings.off ? undefined : detectCheck(host.workspace, options);
  }

  const command: ActionCommand = {
    name: "verify",
    takes: "[command|off]",
    summary: "Run the project's check, or set it",
    async run(given, ui, signal) {
      if (given.toLowerCase() === "off") return set(false, ui);
      const check = given || (state.settings.command ?? detectCheck(host.workspace));
      if (!check) throw new Error("No check is set, and none was found. Give one, as in /verify npm test.");
      if (given) await set(given, ui);
      await host.runTurn("/verify", async (own) => (await rounds()).checkAsTurn(context(), check, own), signal);
    },
  };

  return {
    commands: () => [command],
    answer: (next) => async (prompt, signal) => {
      const { off, command = off ? undefined : failingCheck(session) } = state.settings;
      if (command) return (await rounds()).answerInRounds(context(), command, next, prompt, signal);
      const reply = await next(prompt, signal);
      const reminder = reply.stop === "end" && !off && evidence.reminder();
      if (!reminder) return reply;
      // Or the user would see the model answer twice, for no reason.
      if (host.interactive)
        host.main.emit({ type: "notice", level: "info", text: "Reminded the model to run the tests." });
      return next(reminder, signal);
    },
    call: () => (next) => async (call, signal) => {
      const result = await next(call, signal);
      await evidence.note(result, state.settings.command);
      return result;
    },
    run: () => (planned, proceed) => {
      evidence.noteEffects(planned.action.effects);
      if (state.last && outdates(planned, state.last)) state.last = undefined;
      return proceed();
    },
    report({ status, changedFiles }) {
      const { verification, byproducts } = state;
      [state.verification, state.byproducts] = [null, new Set()];
      return {
        status: status === "done" && verification?.passed === false ? "unverified" : status,
        changedFiles: changedFiles.filter((path) => !byproducts.has(path)),
        verification,
        evidence: evidence.current(),
      };
    },
    async offer({ changedFiles }, ui, signal) {
      if (changedFiles.length === 0 || hasOffered) return;
      hasOffered = true;
      const likely = await suggest();
      const wanted = likely && (await ui.confirm(`Run ${likely} after each turn that changes files?`, OFFER, signal));
      if (likely && wanted !== undefined) await set(wanted && likely, ui);
    },
    services: {
      checker: {
        current: () => state.settings,
        suggest,
        cutsTests: () => state.cutsTests ?? false,
        run: async (check, signal) => (await rounds()).checkAndReview(context(), check, signal),
        hasUnproven: async () => (await rounds()).hasUnproven(context()),
        work: async () => ({ ...workOf(context()), records: ownRecords(session) }),
      },
    },
  };
}

/** A wrong pass is the worse mistake, so any side effect ends one. */
function outdates({ action: { effects }, internal }: Planned, last: LastCheck): boolean {
  if (last.passed || last.fingerprint === undefined) return effects.some(({ type }) => type !== "read");
  return !internal && effects.some(({ type, target }) => type === "exec" && REACHES_OUTSIDE.test(target));
}
