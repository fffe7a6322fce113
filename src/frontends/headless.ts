import { fstatSync, statSync } from "node:fs";
import { isatty } from "node:tty";
import { openAgent } from "../agent/agent.ts";
import type { AgentOptions } from "../agent/api.ts";
import { within } from "../host/within.ts";
import type { AgentEvent } from "../kernel/event.ts";
import type { TurnResult } from "../kernel/outcome.ts";
import { ConfigError } from "../util/errors.ts";
import { escapeControls, unicodeEscape } from "../util/escape.ts";
import { EXIT, stopOn } from "../util/exit.ts";
import { mentionsIn } from "../util/mentions.ts";
import { printError, stderr, stdout } from "../util/print.ts";
import { describeOutcome, eventDescriber, Steps } from "./describe.ts";

type Format = "text" | "json" | "stream-json";

const MAX_PIPED_MB = 16;
/** How long a pipe may stay silent when there is a prompt already. Some callers leave one open and never write. */
const SILENCE_MS = 3000;
/** A shell's `|` is a FIFO, where Node gives its children a socket. It likely has a slow command at its other end. */
const FIFO_SILENCE_MS = 30_000;
const SLOW_INPUT = "Save a slow command's output first and add <FILE, or add </dev/null to skip the wait.";

/** One turn with nobody to ask. Stdout carries only what the format promises. */
export async function runHeadless(
  options: AgentOptions,
  prompt: string,
  format: Format,
  keepAlive = false,
): Promise<number> {
  const tooLate = new AbortController();
  const piped = await readPiped(prompt !== "", tooLate);
  const message = [prompt, piped.trimEnd()].filter(Boolean).join("\n\n");
  if (!message)
    throw new ConfigError('There is no prompt. Give one, as in zencode -p "Fix the failing test", or pipe it in.');

  const describe = eventDescriber();
  const steps = new Steps();
  // A trace already tells of each call.
  const tellsAll = format === "text" && !options.onEvent;
  function onEvent(event: AgentEvent): void {
    steps.note(event);
    if (format === "stream-json") printJson(event);
    options.onEvent?.(event);
    const isDownload = event.type === "activity" && event.total && format !== "stream-json";
    const line = tellsAll || isDownload || event.type === "notice" ? describe(event) : undefined;
    if (line !== undefined) stderr().write(`${line}\n`);
  }

  // Piped text may come from anywhere, so only the prompt itself can attach a file.
  const attachments = mentionsIn(prompt);
  const stop = stopOn("SIGINT", "SIGTERM", "SIGHUP");
  const start = Date.now();
  const agent = await openAgent({ ...options, onEvent }, { hasPrompt: true });
  const signal = AbortSignal.any([stop.signal, tooLate.signal]);
  const ended = await agent.send(message, { signal, attachments }).result;
  const error = `Piped input came after the run had begun without it. ${SLOW_INPUT}`;
  const result: TurnResult = tooLate.signal.aborted ? { ...ended, status: "failed", error } : ended;
  if (!keepAlive) await agent.close();
  report(result, format, Date.now() - start, steps);
  if (keepAlive) {
    // No process outlives ZenCode, so for a server to go on, ZenCode must.
    await within(new Promise(() => {}), Number.POSITIVE_INFINITY, stop.signal);
    await agent.close();
  }
  return (result.status === "aborted" ? stop.exitStatus() : undefined) ?? EXIT[result.status];
}

function report(result: TurnResult, format: Format, ms: number, steps: Steps): void {
  if (format === "text") {
    if (result.text) stdout().write(`${escapeControls(result.text).trimEnd()}\n`);
    stderr().write(`${describeOutcome(result, ms, steps).join("\n")}\n`);
    return;
  }
  printJson(result);
  if (result.error) printError(`zencode: ${result.error}`);
}

function printJson(value: AgentEvent | TurnResult): void {
  // JSON leaves these as they are, but a terminal acts on the first range and some line readers split on the second.
  const escaped = JSON.stringify(value).replace(/[\x7f-\x9f\u2028\u2029]/g, unicodeEscape);
  stdout().write(`${escaped}\n`);
}

/** What was piped in. With `optional`, a pipe that says nothing is given up on, and `tooLate` fires if it speaks after all. */
async function readPiped(optional: boolean, tooLate: AbortController): Promise<string> {
  if (isatty(0) || isNullDevice()) return "";
  const input = (process.stdin as AsyncIterable<Buffer>)[Symbol.asyncIterator]();
  const first = input.next();
  const limitMs = fstatSync(0).isFIFO() ? FIFO_SILENCE_MS : SILENCE_MS;
  if (optional && !(await within(first, SILENCE_MS))) {
    if (limitMs > SILENCE_MS) stderr().write(`Waiting up to ${limitMs / 1000} s for piped input.\n`);
    if (!(await within(first, limitMs - SILENCE_MS))) {
      stderr().write(`No piped input in ${limitMs / 1000} s, so going on without it. ${SLOW_INPUT}\n`);
      first.then(
        ({ done }) => done || tooLate.abort(),
        () => {},
      );
      process.stdin.unref?.();
      return "";
    }
  }
  const chunks: Buffer[] = [];
  let size = 0;
  for (let next = await first; !next.done; next = await input.next()) {
    size += next.value.length;
    if (size > MAX_PIPED_MB * 2 ** 20) {
      process.stdin.destroy();
      throw new ConfigError(
        `Piped input is limited to ${MAX_PIPED_MB} MB. Save it to a file, and name the file in the prompt.`,
      );
    }
    chunks.push(next.value);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}

function isNullDevice(): boolean {
  const input = fstatSync(0);
  return input.isCharacterDevice() && input.rdev === statSync("/dev/null").rdev;
}
