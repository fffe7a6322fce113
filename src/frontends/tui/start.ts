import type { Conversation } from "./conversation.ts";
import { replay } from "./transcript/replay.ts";

export async function start({ link, ui }: Conversation, _signal: AbortSignal): Promise<void> {
  await link.open();
  await replay(link.agent.messages(), ui.transcript);
}
