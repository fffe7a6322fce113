import { type Message, type Reply, textOf, type Usage, userMessage } from "../../kernel/message.ts";
import type { Session } from "../../kernel/session/session.ts";
import { ModelError, type ModelFault, messageOf } from "../../util/errors.ts";
import { charge, type Runtime } from "../../wrappers/runtime.ts";
import { checkCost } from "../limits/index.ts";
import { retry } from "../retry/index.ts";
import { SUMMARISER, summaryPrompt } from "./summary.ts";

/** The share of the window that the transcript gets, at each try. */
const TRANSCRIPT_SHARES = [0.6, 0.2];
/** The next request would fail in the same way, so there is no sense in losing detail to make room for it. */
const HOPELESS: readonly ModelFault[] = ["auth", "quota", "unknown_model"];

/** `notes` is absent when the model gave none. */
export type Summarised = { notes?: string; usage?: Usage; costUsd?: number | null };

/** Asks the model for notes on a conversation, in a request of its own with no tools. */
export async function summarise(
  runtime: Runtime,
  messages: readonly Message[],
  room: { window: number; summary: number },
  focus: string | undefined,
  signal: AbortSignal,
): Promise<Summarised> {
  const warn = (cause: string): void =>
    runtime.emit({ type: "notice", level: "warning", text: `Compacting without a summary. ${cause}` });
  checkCost(runtime);
  runtime.emit({ type: "activity", text: "Summarising the conversation" });
  let failure: unknown;
  for (const share of TRANSCRIPT_SHARES) {
    const prompt = summaryPrompt(messages, { transcript: room.window * share, summary: room.summary }, focus);
    try {
      const reply = await askAside(runtime, prompt, signal);
      charge(runtime.tally, reply);
      const notes = reply.stop === "refusal" ? "" : textOf(reply).trim();
      if (!notes) warn("The model wrote none.");
      return { notes: notes || undefined, usage: reply.usage, costUsd: reply.costUsd };
    } catch (error) {
      signal.throwIfAborted();
      const kind = error instanceof ModelError ? error.kind : undefined;
      if (kind && HOPELESS.includes(kind)) throw error;
      failure = error;
      if (kind !== "overflow") break;
    }
  }
  warn(messageOf(failure));
  return {};
}

/** One exchange that is retried like any other, but is neither shown nor added to the history. */
function askAside(runtime: Runtime, prompt: string, signal: AbortSignal): Promise<Reply> {
  const { id, readBlob } = runtime.session;
  const aside: Message[] = [userMessage("agent", prompt)];
  const session: Session = {
    ...runtime.session,
    messages: () => aside,
    append(record) {
      if (record.type === "message") aside.push(record.message);
    },
  };
  const ask = retry({ ...runtime, session })((messages) =>
    runtime.model().reply({ system: SUMMARISER, tools: [], messages, cacheKey: id, readBlob }, { signal, emit() {} }),
  );
  return ask(aside, signal);
}
