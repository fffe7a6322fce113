import type { Loop } from "../../kernel/extension.ts";
import { type Message, textOf, type Usage } from "../../kernel/message.ts";
import { LimitError, ModelError, type ModelFault, messageOf } from "../../util/errors.ts";
import { SUMMARISER, summaryPrompt } from "./summary.ts";

/** The share of the window that the transcript gets, at each try. */
const TRANSCRIPT_SHARES = [0.6, 0.2];
/** The next request would fail in the same way, so there is no sense in losing detail to make room for it. */
const HOPELESS: readonly ModelFault[] = ["auth", "quota", "unknown_model"];

/** `notes` is absent when the model gave none. */
export type Summarised = { notes?: string; usage?: Usage; costUsd?: number | null };

/** Asks the model for notes on a conversation, in a request of its own with no tools. */
export async function summarise(
  loop: Loop,
  messages: readonly Message[],
  room: { window: number; summary: number },
  focus: string | undefined,
  signal: AbortSignal,
): Promise<Summarised> {
  const warn = (cause: string): void => loop.warn(`Compacting without a summary. ${cause}`);
  loop.emit({ type: "activity", text: "Summarising the conversation" });
  let failure: unknown;
  for (const share of TRANSCRIPT_SHARES) {
    const prompt = summaryPrompt(messages, { transcript: room.window * share, summary: room.summary }, focus);
    try {
      const reply = await loop.askAside(SUMMARISER, prompt, signal);
      const notes = reply.stop === "refusal" ? "" : textOf(reply).trim();
      if (!notes) warn("The model wrote none.");
      return { notes: notes || undefined, usage: reply.usage, costUsd: reply.costUsd };
    } catch (error) {
      signal.throwIfAborted();
      const kind = error instanceof ModelError ? error.kind : undefined;
      if (error instanceof LimitError || (kind && HOPELESS.includes(kind))) throw error;
      failure = error;
      if (kind !== "overflow") break;
    }
  }
  warn(messageOf(failure));
  return {};
}
