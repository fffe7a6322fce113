import { findProgram } from "../../host/files.ts";
import { maskRecord } from "../../host/mask.ts";
import type { LendTerminal, Shell } from "../../host/shell.ts";
import { runAction } from "../../kernel/act.ts";
import { TYPED_CALL } from "../../kernel/change.ts";
import type { Loop } from "../../kernel/extension.ts";
import type { Feature, FeatureHost } from "../../kernel/feature.ts";
import { type Call, type Reply, type Result, resultOf, textOf } from "../../kernel/message.ts";
import { isSmall } from "../../kernel/model.ts";
import { resultFrom } from "../../kernel/plan.ts";
import type { Ending, Wrapper } from "../../kernel/seam.ts";
import { firstFew } from "../../util/words.ts";
import { bashTool } from "./bash.ts";
import { jobState, titleOf } from "./command-text.ts";
import { shellCommands } from "./commands.ts";
import { Confiner } from "./confinement.ts";
import { jobTool } from "./job.ts";

/** The user can stop it, so it gets longer than a model's command. */
const USER_TIMEOUT_SECONDS = 3600;
const RULES_NAMED = 12;

export default {
  async open(host) {
    const confiner = new Confiner(host);
    const job = jobTool(host, confiner);
    const tools = { usual: [bashTool(host, confiner), job], small: [bashTool(host, confiner, "small"), job] };
    await confiner.maskSecrets();
    return {
      tools: (loop) => tools[isSmall(loop.model()) ? "small" : "usual"],
      prompt: () => sandboxSection(host),
      commands: () => shellCommands(host, confiner.grants),
      turn: (next) => async (prompt, signal) => {
        // Between turns the user may have installed packages, or changed a secret.
        host.shell.refresh();
        await confiner.maskSecrets();
        return confiner.grants.duringTurn(() => next(prompt, signal), signal).finally(host.shell.dropSpare);
      },
      ask(loop) {
        const reporting = reportJobs(host.shell, loop, loop === host.main);
        return (next) =>
          reporting(async (_, signal) => {
            setImmediate(host.shell.startSpare); // the request goes first
            const reply = await next(undefined, signal);
            if (reply.parts.some((part) => part.type === "call" && part.name === "bash")) await confiner.loadParser();
            return reply;
          });
      },
      services: { runCommand: (...given) => runUserCommand(host, ...given), commandAccess: confiner },
    };
  },
} satisfies Feature;

/** The sandbox is not tried for this, since that would slow every start. */
function sandboxSection({ paths, policy, main, mode }: FeatureHost): string[] {
  const folders = paths.addedDirs.length > 0 ? [`You may also read and write ${paths.addedDirs.join(", ")}.`] : [];
  const isMac = process.platform === "darwin";
  const hasBash = main.tools().some(({ name, custom }) => name === "bash" && !custom);
  if (mode() === "yolo" || isSmall(main.model()) || !hasBash || !(isMac || findProgram(paths, "bwrap"))) return folders;
  const rules = policy
    .allowRules()
    .filter(({ kind, reach }) => /port|secret|network/.test(kind) || reach !== "sandboxed")
    .map(({ text }) => text);
  const granted = rules.length > 0 ? [`Granted: ${firstFew(rules, RULES_NAMED)}.`] : [];
  const asked = isMac ? "a host (by HTTP proxy) or .env" : "a host (by HTTP proxy), a port of theirs or .env";
  const summary = `Commands write only to the workspace and ${isMac ? "" : "a private "}/tmp. Just run them: the user is asked if one needs ${asked}. The user can open your servers; stop them with job.`;
  return [["# Sandbox", summary, ...folders, ...granted].join("\n")];
}

/** Tells the model, once, of each job that has ended since it last looked. */
function reportJobs(shell: Shell, loop: Loop, isMain: boolean): Wrapper<void, Reply> {
  // A subagent shares the shell. It hears only of jobs started in its time, and does not use up the parent's news.
  const earlier = isMain ? shell.jobs().filter((job) => job.running) : [];
  const told = new Set(shell.jobs().filter((job) => !earlier.includes(job)));
  return (next) => (_, signal) => {
    const running = earlier.splice(0).map((job) => `Job ${job.id} was started earlier: ${titleOf(job.command)}`);
    if (running.length > 0) loop.tell(running.join("\n"));
    const ended = shell.jobs().filter((job) => !job.running && !job.reported && !told.has(job));
    for (const job of ended) told.add(job);
    const lines = ended.map(
      (job) => `Job ${job.id} ${job.stopped ? "was stopped by the user" : jobState(job)}: ${titleOf(job.command)}`,
    );
    if (lines.length > 0) loop.tell([...lines, "The job tool can read any output that is left."].join("\n"));
    return next(undefined, signal);
  };
}

/** The user typed it, so no rule or sandbox applies. It is a turn of its own, which makes it one step of undo. */
async function runUserCommand(
  host: FeatureHost,
  command: string,
  signal: AbortSignal,
  lend?: LendTerminal,
): Promise<Result> {
  const { session, tell } = host.main;
  const call: Call = { type: "call", id: `${TYPED_CALL}${session.turn() + 1}`, name: "bash", input: "{}" };
  // A command that ends in & is meant to go on as a job, and a terminal would hang up on it.
  const background = /[^&\\]&$/.test(command);
  const run: Shell["run"] = (text, options) =>
    host.shell.run(text, { ...options, expectsMore: false, lendTerminal: background ? undefined : lend });
  const bash = bashTool({ ...host, shell: { ...host.shell, run } }, new Confiner({ ...host, mode: () => "yolo" }));
  let result: Result | undefined;

  async function work(own: AbortSignal): Promise<Ending> {
    const action = await bash.plan({ command, timeout_s: USER_TIMEOUT_SECONDS }, own);
    session.append({ type: "intent", callId: call.id });
    const output = await host.perform(
      call.id,
      action.effects,
      () => runAction(host, host.main)({ call, action }, own),
      own,
    );
    result = maskRecord(resultFrom({ call, action }, output), host.keys.values());
    tell(`The user ran this command:\n${command}\n\n${textOf(result)}`, { kind: "command" });
    return { status: own.aborted ? "aborted" : "done", text: "" };
  }
  const { error } = await host.runTurn(`!${command}`, work, signal);
  return result ?? resultOf(call, error ? "error" : "aborted", error ?? "Interrupted.");
}
