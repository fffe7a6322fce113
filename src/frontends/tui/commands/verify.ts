import type { FullAgent } from "../../../sdk/full.ts";
import type { Ui } from "../ui.ts";
import type { SlashCommand } from "./command.ts";

const standing = (command: string): string =>
  `${command} now runs after each turn that changes files. /verify off stops that.`;

export const verify: SlashCommand = {
  name: "verify",
  takes: "[command|off]",
  summary: "Run the project's check, or set it",
  async run({ agent, say, signal }, argument) {
    const checks = await agent.checks();
    const given = argument.trim();
    if (given.toLowerCase() === "off") {
      await checks.set(false);
      say("No check runs in this folder now. /verify COMMAND sets one.");
      return;
    }
    const command = given || (checks.command() ?? checks.detect());
    if (!command) throw new Error("No check is set, and none was found. Give one, as in /verify npm test.");
    if (given) {
      await checks.set(given);
      say(standing(given));
    }
    await checks.run(command, signal);
  },
};

/** Offers the likely check, unless the user has already chosen. `signal` withdraws the offer, with nothing saved. */
export async function offerCheck(agent: FullAgent, ui: Ui, signal: AbortSignal): Promise<void> {
  const checks = await agent.checks();
  const command = checks.command() || checks.isOff() ? undefined : checks.detect();
  if (!command) return;
  const choices = [
    { label: "Yes", detail: "failures go back to the model", value: true },
    { label: "No", detail: "do not ask again in this folder", value: false },
  ];
  const wanted = await ui.confirm(`Run ${command} after each turn that changes files?`, choices, signal);
  if (wanted === undefined) return;
  await checks.set(wanted && command);
  ui.transcript.note(wanted ? standing(command) : "No check will run. /verify COMMAND sets one.");
}
