import { plural } from "../../../util/words.ts";
import { hideKeys } from "../editor/secrets.ts";
import { age } from "./age.ts";
import type { CommandContext, SlashCommand } from "./command.ts";

const resume: SlashCommand = {
  name: "resume",
  takes: "[id]",
  summary: "Go on with an earlier session",
  async run(context, argument) {
    const id = argument || (await pickSession(context));
    if (!id) return;
    await context.switchSession({ resume: id });
    context.say(`Resumed session ${context.agent.sessionId}.`);
    await context.replay();
  },
};

async function pickSession({ agent, options, pick, say }: CommandContext): Promise<string | undefined> {
  const { listSessions } = await import("../../../index.ts");
  const choices = (await listSessions(options))
    .filter(({ id }) => id !== agent.sessionId)
    .map(({ id, title, turns, updatedAt }) => ({
      label: hideKeys(title),
      detail: `${age(updatedAt)} · ${plural(turns, "turn")}`,
      value: id,
    }));
  if (choices.length > 0) return pick("Resume a session", choices, { search: true });
  say("This folder has no other sessions.");
  return undefined;
}

const fork: SlashCommand = {
  name: "fork",
  summary: "Go on in a copy of this session",
  async run({ agent, switchSession, say }) {
    if (agent.turns().length === 0) return say("There is nothing to fork yet.");
    await switchSession({ resume: agent.sessionId, fork: true });
    say(`This is now a copy. /resume ${agent.sessionId} goes back to the original.`);
  },
};

const startNew: SlashCommand = {
  name: "new",
  aliases: ["clear"],
  summary: "Start a new session",
  async run({ switchSession, say }) {
    await switchSession({});
    say("This is a new session. /resume goes back to an earlier one.");
  },
};

const quit: SlashCommand = {
  name: "quit",
  aliases: ["exit"],
  summary: "Leave ZenCode",
  anytime: true,
  run: (context) => context.quit(),
};

export const SESSION_COMMANDS: readonly SlashCommand[] = [resume, fork, startNew, quit];
