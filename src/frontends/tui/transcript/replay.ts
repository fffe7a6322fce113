import type { FullAgent } from "../../../agent/agent.ts";
import { type Entry, TURN_TITLE_LENGTH } from "../../../kernel/event.ts";
import { textOf, type UserMessage } from "../../../kernel/message.ts";
import type { TurnInfo } from "../../../kernel/outcome.ts";
import { plural } from "../../../util/words.ts";
import type { Transcript } from "./transcript.ts";

const RECENT = { turns: 3, entries: 60 };

/** A turn as the log has it: what the user typed, and the last of what followed. */
interface PastTurn {
  prompt: string;
  /** The output, if the prompt was a `!` command. */
  output?: string;
  entries: Entry[];
  omitted: number;
}

/** Shows the last turns of a resumed session. They come from the log, since the model's history may be a summary. */
export async function replay(agent: FullAgent, transcript: Transcript): Promise<void> {
  const turns = agent.turns();
  if (turns.length === 0) return;
  await transcript.loadMarkdown();
  if (turns.length > RECENT.turns) transcript.note(`… ${plural(turns.length - RECENT.turns, "earlier prompt")}`);
  for (const { prompt, output, entries, omitted } of readTurns(agent, turns.slice(-RECENT.turns))) {
    transcript.prompt(prompt);
    if (omitted > 0) transcript.note(`… ${plural(omitted, "earlier message")}`);
    if (output !== undefined) transcript.userOutput(output);
    else for (const entry of entries) showAgain(entry, transcript);
  }
}

export function readTurns(agent: FullAgent, turns: readonly TurnInfo[]): PastTurn[] {
  const past = new Map<number, PastTurn>(
    turns.map(({ turn, title }) => [turn, { prompt: title, entries: [], omitted: 0 }]),
  );
  const opened = new Set<number>();
  for (const entry of agent.entries()) {
    const turn = past.get(entry.turn);
    if (!turn) continue;
    const message = entry.type === "message" ? entry.message : undefined;
    if (message?.role === "user" && !opened.has(entry.turn) && takeOpening(turn, message)) opened.add(entry.turn);
    else if (["message", "partial", "check", "compaction", "turn_end"].includes(entry.type)) turn.entries.push(entry);
    turn.omitted += turn.entries.splice(0, turn.entries.length - RECENT.entries).length;
  }
  return [...past.values()];
}

/** False if the message is not the one that the turn's prompt became. */
function takeOpening(turn: PastTurn, message: UserMessage): boolean {
  const text = wordsOf(message);
  if (message.source === "person") {
    // A shorter title is all that was typed, where the message may be what a /command expanded to.
    if (turn.prompt.length >= TURN_TITLE_LENGTH) turn.prompt = text;
    return true;
  }
  if (!turn.prompt.startsWith("!")) return false;
  // The model was told the command, and after an empty line its output.
  turn.output = text.slice(text.indexOf("\n\n") + 2);
  return true;
}

function showAgain(entry: Entry, transcript: Transcript): void {
  if (entry.type === "partial") transcript.reply(entry.text);
  else if (entry.type !== "message") transcript.show(entry);
  else if (entry.message.role === "tool") transcript.result(entry.message);
  else if (entry.message.role === "assistant") transcript.reply(textOf(entry.message));
  else if (entry.message.source === "person") transcript.prompt(wordsOf(entry.message));
}

/** Parts after the first are attached files. */
function wordsOf(message: UserMessage): string {
  return textOf({ ...message, content: message.content.slice(0, 1) });
}
