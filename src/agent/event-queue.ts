import type { AgentEvent } from "../kernel/event.ts";

/** How much of a command's unread live output is kept. The whole of it is in the call's result or its file. */
const UNREAD_OUTPUT = 64 * 1024;

/** Holds a turn's events for a reader who may be slow or absent. Unread deltas merge, so the turn never waits. */
export class EventQueue implements AsyncIterable<AgentEvent> {
  #unread: AgentEvent[] = [];
  #wake: (() => void) | undefined;
  #ended = false;
  #reading = false;

  push(event: AgentEvent): void {
    if (this.#ended) return;
    const last = this.#unread.at(-1);
    const joined = last && merged(last, event);
    if (joined) this.#unread.pop();
    this.#unread.push(joined ?? event);
    this.#wake?.();
  }

  end(): void {
    this.#ended = true;
    this.#wake?.();
  }

  async *[Symbol.asyncIterator](): AsyncIterator<AgentEvent> {
    if (this.#reading) throw new TypeError("A turn's events have one reader. For more, use the onEvent option.");
    this.#reading = true;
    try {
      while (this.#unread.length > 0 || !this.#ended) {
        if (this.#unread.length > 0) yield* this.#unread.splice(0);
        else
          await new Promise<void>((wake) => {
            this.#wake = wake;
          });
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
