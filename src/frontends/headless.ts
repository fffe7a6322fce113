import { fstatSync, statSync } from "node:fs";
import { isatty } from "node:tty";
import { within } from "../host/within.ts";
import { type AgentOptions, createAgent } from "../index.ts";
import type { AgentEvent } from "../kernel/event.ts";
import type { TurnResult } from "../kernel/outcome.ts";
import { ConfigError } from "../util/errors.ts";
import { escapeControls } from "../util/escape.ts";
import { EXIT, stopOn } from "../util/exit.ts";
import { mentionsIn } from "../util/mentions.ts";
import { describeOutcome, eventDescriber } from "./describe.ts";

type Format = "text" | "json" | "stream-json";

const MAX_PIPED_MB = 16;
/** How long a pipe may stay silent when there is a prompt already. Some callers leave one open and never write. */
const SILENCE_MS = 3000;

/** One turn with nobody to ask. Stdout carries only what the format promises. */
export async function runHeadless(
  options: AgentOptions,
  prompt: string,
  format: Format,
  keepAlive = false,
): Promise<number> {
  const piped = await readPiped(prompt !== "");
  const message = [prompt, piped.trimEnd()].filter(Boolean).join("\n\n");
  if (!message)
    throw new ConfigError('There is no prompt. Give one, as in zencode -p "Fix the failing test", or pipe it in.');

  const describe = eventDescriber();
  // A trace already tells of each call.
  const tellsAll = format === "text" && !options.onEvent;
  function onEvent(event: AgentEvent): void {
    if (format === "stream-json") printJson(event);
    options.onEvent?.(event);
    const isDownload = event.type === "activity" && event.total && format !== "stream-json";
    const line = tellsAll || isDownload || event.type === "notice" ? describe(event) : undefined;
    if (line !== undefined) process.stderr.write(`${line}\n`);
  }

  // Piped text may come from anywhere, so only the prompt itself can attach a file.
  const attachments = mentionsIn(prompt);
  const stop = stopOn("SIGINT", "SIGTERM", "SIGHUP");
  const start = Date.now();
  const agent = await createAgent({ ...options, onEvent });
  const result = await agent.send(message, { signal: stop.signal, attachments }).result;
  if (!keepAlive) await agent.close();
  report(result, format, Date.now() - start);
  if (keepAlive) {
    // No process outlives ZenCode, so for a server to go on, ZenCode must.
    await within(new Promise(() => {}), Number.POSITIVE_INFINITY, stop.signal);
    await agent.close();
  }
  return (result.status === "aborted" ? stop.exitStatus() : undefined) ?? EXIT[result.status];
}

function report(result: TurnResult, format: Format, ms: number): void {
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

/** What was piped in. With `optional`, a pipe that says nothing is given up on. */
async function readPiped(optional: boolean): Promise<string> {
  if (isatty(0) || isNullDevice()) return "";
  const chunks: Buffer[] = [];
  let size = 0;
  let gaveUp = false;
  const giveUp = (): void => {
    gaveUp = true;
    process.stderr.write(
      `No piped input in ${SILENCE_MS / 1000} s, so going on without it. Add </dev/null to skip the wait, or save a slow command's output first and add <FILE.\n`,
    );
    process.stdin.destroy();
  };
  const timer = optional ? setTimeout(giveUp, SILENCE_MS) : undefined;
  try {
    for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
      clearTimeout(timer);
      size += chunk.length;
      if (size > MAX_PIPED_MB * 2 ** 20)
        throw new ConfigError(
          `Piped input is limited to ${MAX_PIPED_MB} MB. Save it to a file, and name the file in the prompt.`,
        );
      chunks.push(chunk);
    }
  } catch (error) {
    if (!gaveUp) throw error;
  } finally {
    clearTimeout(timer);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}

function isNullDevice(): boolean {
  const input = fstatSync(0);
  return input.isCharacterDevice() && input.rdev === statSync("/dev/null").rdev;
}
