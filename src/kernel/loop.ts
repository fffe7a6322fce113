import type { Call, Message, Reply, Result, UserMessage } from "./message.ts";
import type { TurnResult } from "./outcome.ts";
import type { Prompt, Seam } from "./seam.ts";

export type Sent = { prompt: Prompt; signal: AbortSignal; deliver(result: TurnResult): void };

export interface Steps {
  /** Adds a message to the log, from which every request is built. */
  log(message: Message): void;
  ask: Seam<void, Reply>;
  /** Queues the call and never rejects: a failure is a result too. */
  act: Seam<Call, Result>;
  /** What the user has typed since the last step. */
  steering(): readonly UserMessage[];
}

/** The outer loop: take the user's next message, and answer it. */
export async function userLoop(inbox: AsyncIterable<Sent>, turn: Seam<Prompt, TurnResult>): Promise<void> {
  for await (const { prompt, signal, deliver } of inbox) deliver(await turn(prompt, signal));
}

/** The inner loop: ask the model, run the tools it calls and send back the results, until it calls none. */
export async function toolLoop(steps: Steps, prompt: UserMessage, signal: AbortSignal): Promise<Reply> {
  const { log, ask, act, steering } = steps;
  log(prompt);
  while (true) {
    const reply = await ask(undefined, signal);
    log(reply);
    const calls = reply.parts.filter((part) => part.type === "call");
    const results = calls.map((call) => act(call, signal));
    for (const result of results) log(await result);
    signal.throwIfAborted(); // only now, so that every call has its result
    const typed = steering();
    for (const message of typed) log(message);
    if (calls.length === 0 && typed.length === 0) return reply;
  }
}
