import { EventEmitter, once } from "node:events";
import type { AgentEvent } from "../kernel/event.ts";
import type { Sent } from "../kernel/loop.ts";
import type { UserMessage } from "../kernel/message.ts";
import type { TurnResult } from "../kernel/outcome.ts";
import type { Prompt } from "../kernel/seam.ts";
import type { Turn } from "./api.ts";

/** A prompt for the user loop, or other work that needs the agent to itself, and is done in its place in line. */
type Item = () => Sent | Promise<undefined>;
/** It has no message yet while its files are being read. */
type Typed = { message?: UserMessage; settle(delivered: boolean): void };

/** What the user loop reads: prompts in the order sent, and messages typed while a turn runs. */
export class Inbox implements AsyncIterable<Sent> {
  readonly #waiting: Item[] = [];
  #wake = (): void => {};
  readonly #unfinished = new Set<AbortController>();
  #typed: Typed[] = [];
  #events: EventQueue | undefined;
  #closed = false;

  send(prompt: Prompt, given?: AbortSignal): Turn {
    const { signal, finish } = this.#begin(given);
    const events = new EventQueue();
    const result = new Promise<TurnResult>((resolve) => {
      const deliver = (outcome: TurnResult): void => {
        events.end();
        finish();
        resolve(outcome);
      };
      this.#add(() => {
        this.#events = events;
        return { prompt, signal, deliver };
      });
    });
    return { result, [Symbol.asyncIterator]: () => events[Symbol.asyncIterator]() };
  }

  /** Gives an event to the turn that is running, if one is. */
  publish(event: AgentEvent): void {
    this.#events?.push(event);
  }

  /** Runs `work`, such as an undo, after everything queued before it. What it throws goes to the caller. */
  async queue<T>(work: (signal: AbortSignal) => T | Promise<T>, given?: AbortSignal): Promise<T> {
    const { signal, finish } = this.#begin(given);
    return new Promise((resolve, reject) => {
      this.#add(async () => {
        await (async () => work(signal))().finally(finish).then(resolve, reject);
      });
    });
  }

  #add(item: Item): void {
    this.#waiting.push(item);
    this.#wake();
  }

  /** The signal also fires when the inbox closes. */
  #begin(given: AbortSignal | undefined): { signal: AbortSignal; finish(): void } {
    if (this.#closed) throw new Error("This agent is closed.");
    const controller = new AbortController();
    const abort = (): void => controller.abort(given?.reason);
    if (given?.aborted) abort();
    given?.addEventListener("abort", abort);
    this.#unfinished.add(controller);
    const finish = (): void => {
      given?.removeEventListener("abort", abort);
      this.#unfinished.delete(controller);
      this.#events = undefined;
      for (const { settle } of this.#typed.splice(0)) settle(false);
    };
    return { signal: controller.signal, finish };
  }

  /** A message that has to be prepared takes its place in line at once, so it can reach no later turn. */
  steer(
    message: UserMessage | ((signal: AbortSignal) => Promise<UserMessage>),
    withdrawn?: AbortSignal,
  ): Promise<boolean> {
    const [running] = this.#unfinished;
    if (!running) return Promise.resolve(false);
    return new Promise((settle) => {
      const typed: Typed = { settle };
      this.#typed.push(typed);
      withdrawn?.addEventListener("abort", () => {
        this.#typed = this.#typed.filter((other) => other !== typed);
        settle(false);
      });
      if (typeof message !== "function") typed.message = message;
      else
        message(running.signal).then(
          (ready) => Object.assign(typed, { message: ready }),
          () => settle(false),
        );
    });
  }

  takeSteering(): UserMessage[] {
    const unready = this.#typed.findIndex(({ message }) => !message);
    return this.#typed.splice(0, unready < 0 ? this.#typed.length : unready).flatMap(({ message, settle }) => {
      settle(true);
      return message ?? [];
    });
  }

  close(): void {
    this.#closed = true;
    for (const controller of this.#unfinished) controller.abort();
    this.#wake();
  }

  async *[Symbol.asyncIterator](): AsyncIterator<Sent> {
    while (this.#waiting.length > 0 || !this.#closed) {
      if (this.#waiting.length === 0) await new Promise<void>((wake) => (this.#wake = wake));
      const sent = await this.#waiting.shift()?.();
      if (sent) yield sent;
    }
  }
}

/** How much of a command's unread live output is kept. The whole of it is in the call's result or its file. */
const UNREAD_OUTPUT = 64 * 1024;

/** Holds a turn's events for a reader who may be slow or absent. Unread deltas merge, so the turn never waits. */
class EventQueue implements AsyncIterable<AgentEvent> {
  #unread: AgentEvent[] = [];
  readonly #changes = new EventEmitter();
  #ended = false;
  #reading = false;

  push(event: AgentEvent): void {
    if (this.#ended) return;
    const last = this.#unread.at(-1);
    const joined = last && merged(last, event);
    if (joined) this.#unread.pop();
    this.#unread.push(joined ?? event);
    this.#changes.emit("change");
  }

  end(): void {
    this.#ended = true;
    this.#changes.emit("change");
  }

  async *[Symbol.asyncIterator](): AsyncIterator<AgentEvent> {
    if (this.#reading) throw new TypeError("A turn's events have one reader. For more, use the onEvent option.");
    this.#reading = true;
    try {
      while (this.#unread.length > 0 || !this.#ended) {
        if (this.#unread.length > 0) yield* this.#unread.splice(0);
        else await once(this.#changes, "change");
      }
    } finally {
      this.#reading = false;
      this.#ended = true; // a reader who has left needs nothing more kept
    }
  }
}

function merged(last: AgentEvent, next: AgentEvent): AgentEvent | undefined {
  if (last.agent !== next.agent) return undefined;
  if ((next.type === "text_delta" || next.type === "reasoning_delta") && last.type === next.type) {
    return { ...next, text: last.text + next.text };
  }
  if (next.type === "call_output" && last.type === "call_output" && last.callId === next.callId) {
    return { ...next, text: (last.text + next.text).slice(-UNREAD_OUTPUT) };
  }
  return next.type === "call_delta" && last.type === "call_delta" && last.name === next.name ? next : undefined;
}
