import { openTerminal } from "../../tests/support/terminal.ts";
import { type Agent, launchOf } from "./agents.ts";
import { Meter } from "./meter.ts";
import { type ModelOptions, type Script, startModel } from "./model.ts";
import type { Stage } from "./stage.ts";

export interface Sitting {
  terminal: ReturnType<typeof openTerminal>;
  meter: Meter;
  promptMs: number;
  /** The time since the agent was started. */
  elapsedMs(): number;
}

export type SittingOptions = ModelOptions & { script?: Script; args?: string[] };

/** Opens the agent in a pseudo-terminal, and hands it to `work` as soon as its prompt shows. */
export async function sit<T>(
  agent: Agent,
  stage: Stage,
  options: SittingOptions,
  work: (sitting: Sitting) => Promise<T>,
): Promise<T> {
  const model = await startModel(options.script ?? (() => "Hello."), options);
  const { command, cwd, env } = launchOf(agent, stage, model.url, [], options.args);
  const meter = new Meter();
  const start = performance.now();
  const elapsedMs = (): number => performance.now() - start;
  const terminal = openTerminal(command, { cwd, env, columns: 120, rows: 40 });
  // An agent that asks the terminal about itself would otherwise wait for an answer.
  terminal.emulator.onData((answer) => terminal.type(answer));
  try {
    await terminal.see(agent.prompt);
    return await work({ terminal, meter, promptMs: elapsedMs(), elapsedMs });
  } finally {
    await terminal.kill("SIGTERM");
    await meter.killAll();
    model.close();
  }
}

/** The time from the first of these keys until the screen shows that text, or passes that check. */
export async function answerMs(
  terminal: Sitting["terminal"],
  keys: string,
  shows: string | (() => boolean),
): Promise<number> {
  const start = performance.now();
  terminal.type(keys);
  await (typeof shows === "string" ? terminal.see(shows) : terminal.until(shows));
  return performance.now() - start;
}
