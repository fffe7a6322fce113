import { type AgentOptions, createAgent } from "../index.ts";
import type { AgentEvent } from "../kernel/event.ts";
import type { TurnResult } from "../kernel/outcome.ts";
import { ConfigError } from "../util/errors.ts";
import { escapeControls } from "../util/escape.ts";
import { EXIT, stopOn } from "../util/exit.ts";
import { mentionsIn } from "../util/mentions.ts";
import { readPiped } from "./cli/stdin.ts";
import { describeEvent, describeOutcome } from "./text/describe.ts";
import { progressShower } from "./text/progress.ts";

export interface HeadlessRun {
  prompt: string;
  format: "text" | "json" | "stream-json";
}

/** One turn with nobody to ask. Stdout carries only what the format promises. */
export async function runHeadless(options: AgentOptions, { prompt, format }: HeadlessRun): Promise<number> {
  const piped = await readPiped(prompt !== "");
  const message = [prompt, piped.trimEnd()].filter(Boolean).join("\n\n");
  if (!message)
    throw new ConfigError('There is no prompt. Give one, as in zencode -p "Fix the failing test", or pipe it in.');

  const showsProgress = progressShower((text) => process.stderr.write(text), process.stderr.columns);
  function onEvent(event: AgentEvent): void {
    if (format === "stream-json") printJson(event);
    else if (showsProgress(event)) return;
    // A trace already tells of each call.
    options.onEvent?.(event);
    const line = (format === "text" && !options.onEvent) || event.type === "notice" ? describeEvent(event) : undefined;
    if (line !== undefined) process.stderr.write(`${line}\n`);
  }

  // Piped text may come from anywhere, so only the prompt itself can attach a file.
  const attachments = mentionsIn(prompt);
  const stop = stopOn("SIGINT", "SIGTERM", "SIGHUP");
  const start = Date.now();
  const agent = await createAgent({ ...options, onEvent });
  const result = await agent.send(message, { signal: stop.signal, attachments }).result;
  await agent.close();
  report(result, format, Date.now() - start);
  return (result.status === "aborted" ? stop.exitStatus() : undefined) ?? EXIT[result.status];
}

function report(result: TurnResult, format: HeadlessRun["format"], ms: number): void {
  if (format === "text") {
    if (result.text) process.stdout.write(`${escapeControls(result.text).trimEnd()}\n`);
    process.stderr.write(`${describeOutcome(result, ms).join("\n")}\n`);
    return;
  }
  printJson(result);
  if (result.error) process.stderr.write(`zencode: ${escapeControls(result.error)}\n`);
}

function printJson(value: AgentEvent | TurnResult): void {
  // JSON leaves these as they are, but a terminal acts on the first range and some line readers split on the second.
  const escaped = JSON.stringify(value).replace(
    /[\x7f-\x9f\u2028\u2029]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
  process.stdout.write(`${escaped}\n`);
}
