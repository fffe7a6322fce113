import type { FullAgent } from "../../../agent/agent.ts";
import { type Entry, TURN_TITLE_LENGTH } from "../../../kernel/event.ts";
import { isFromPerson, textOf, type UserMessage } from "../../../kernel/message.ts";
import type { TurnInfo } from "../../../kernel/outcome.ts";
import { plural } from "../../../util/words.ts";
import { Steps } from "../../describe.ts";
import type { Transcript } from "./transcript.ts";

const RECENT = { turns: 3, entries: 60 };
const SHOWN = ["message", "partial", "check", "compaction", "turn_end"];

/** Shows the last turns of a resumed session. They come from the log, since the model's history may be a summary. */
export async function replay(agent: FullAgent, transcript: Transcript): Promise<void> {
  const turns = agent.turns();
  if (turns.length === 0) return;
  await transcript.loadMarkdown();
  if (turns.length > RECENT.turns) transcript.note(`… ${plural(turns.length - RECENT.turns, "earlier prompt")}`);
  for (const { prompt, entries } of readTurns(agent, turns.slice(-RECENT.turns))) {
    transcript.prompt(prompt);
    transcript.steps = new Steps();
    for (const entry of entries) transcript.steps.note(entry);
    if (entries.length > RECENT.entries)
      transcript.note(`… ${plural(entries.length - RECENT.entries, "earlier message")}`);
    for (const entry of entries.slice(-RECENT.entries)) {
      const message = entry.type === "message" ? entry.message : undefined;
      if (entry.type === "partial") transcript.reply(entry.text);
      else if (message?.role === "assistant") transcript.reply(textOf(message));
      else if (message?.role === "tool") transcript.result(message);
      else if (message?.source === "person") transcript.prompt(wordsOf(message));
      else if (message?.kind === "command")
        transcript.output(
          textOf(message)
            .split(`${prompt.slice(1).trim()}\n\n`)
            .at(-1) ?? "",
        );
      else transcript.show(entry);
    }
  }
}

/** What the user typed for each turn, and what followed. */
export function readTurns(agent: FullAgent, turns: readonly TurnInfo[]): { prompt: string; entries: Entry[] }[] {
  const past = new Map(turns.map(({ turn, title }) => [turn, { prompt: title, entries: [] as Entry[], begun: false }]));
  for (const entry of agent.entries()) {
    const turn = past.get(entry.turn);
    const message = entry.type === "message" ? entry.message : undefined;
    if (turn && !turn.begun && isFromPerson(message)) {
      turn.begun = true;
      // A shorter title is all that was typed, where the message may be what a /command expanded to.
      if (turn.prompt.length >= TURN_TITLE_LENGTH) turn.prompt = wordsOf(message);
    } else if (SHOWN.includes(entry.type)) turn?.entries.push(entry);
  }
  return [...past.values()];
}

/** Parts after the first are attached files. */
function wordsOf(message: UserMessage): string {
  return textOf({ ...message, content: message.content.slice(0, 1) });
}
