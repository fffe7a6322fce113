import type { Entry } from "../event.ts";
import { type Call, type Message, type Result, resultOf } from "../message.ts";

const UNKNOWN =
  "Interrupted: ZenCode stopped before this call's result was saved, so its effects are unknown. " +
  "It was not run again. Check what it did before you repeat it.";
const SKIPPED = "Not run: ZenCode was interrupted before this call could have any effect.";

/** The calls of the last reply that have no result yet. Ids may repeat across steps, so only this step counts. */
export class OpenCalls {
  #calls: Call[] = [];
  readonly #started = new Set<string>();

  get isEmpty(): boolean {
    return this.#calls.length === 0;
  }

  /** Whether a history in which this message came next would still be valid. */
  admits(message: Message): boolean {
    return message.role === "tool" ? this.#calls.some(({ id }) => id === message.callId) : this.isEmpty;
  }

  apply(entry: Entry): void {
    if (entry.type === "intent") this.#started.add(entry.callId);
    if (entry.type !== "message") return;
    const { message } = entry;
    if (message.role === "assistant") {
      this.#calls = message.parts.filter((part) => part.type === "call");
      this.#started.clear();
    } else if (message.role === "tool") {
      const answered = this.#calls.find(({ id }) => id === message.callId);
      this.#calls = this.#calls.filter((call) => call !== answered);
    }
  }

  /** What can be said of each call, now that its real result will never come. */
  standIns(): { call: Call; result: Result }[] {
    return this.#calls.map((call) => ({
      call,
      result: this.#started.has(call.id) ? resultOf(call, "unknown", UNKNOWN) : resultOf(call, "skipped", SKIPPED),
    }));
  }
}
