import type { Call, Message, Reply, Result, UserMessage } from "./message.ts";
import type { Seam } from "./seam.ts";

export interface Loop {
  history: { add(message: Message): void; messages(): readonly Message[] };
  /** What the user has typed since the last step. */
  steering(): readonly UserMessage[];
  ask: Seam<readonly Message[], Reply>;
  /** Queues the call and never rejects: a failure is a result too. */
  act: Seam<Call, Result>;
}

/** The outer loop: take the user's next message, and answer it. */
export async function userLoop<Prompt>(
  inbox: AsyncIterable<{ prompt: Prompt; signal: AbortSignal }>,
  turn: Seam<Prompt, unknown>,
): Promise<void> {
  for await (const { prompt, signal } of inbox) await turn(prompt, signal);
}

/** The inner loop: ask the model, run the tools it calls and send back the results, until it calls none. */
export async function toolLoop(loop: Loop, prompt: UserMessage, signal: AbortSignal): Promise<Reply> {
  const { history, steering, ask, act } = loop;
  history.add(prompt);
  while (true) {
    const reply = await ask(history.messages(), signal);
    history.add(reply);
    const calls = reply.parts.filter((part) => part.type === "call");
    const results = calls.map((call) => act(call, signal));
    for (const result of results) history.add(await result);
    signal.throwIfAborted(); // only now, so that every call has its result
    const typed = steering();
    for (const message of typed) history.add(message);
    if (calls.length === 0 && typed.length === 0) return reply;
  }
}
