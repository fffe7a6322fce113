import { MODES, type Mode } from "../../../kernel/approval.ts";
import type { SlashCommand } from "./command.ts";

const MEANINGS: Readonly<Record<Mode, string>> = {
  plan: "reads and plans, and changes nothing",
  ask: "asks before each change",
  auto: "works in the sandbox, and asks for anything more",
  yolo: "no sandbox and no questions",
};

export const mode: SlashCommand = {
  name: "mode",
  takes: "[name]",
  summary: "Choose how much it may do unasked",
  anytime: true,
  async run({ agent, pick, configure, say }, argument) {
    const choices = MODES.map((value) => ({ label: value, detail: MEANINGS[value], value }));
    const named = MODES.find((each) => each === argument.toLowerCase());
    if (argument && !named) throw new Error(`The modes are ${MODES.join(", ")}.`);
    const chosen = named ?? (await pick("Mode", choices, { selected: agent.status().mode }));
    if (!chosen) return;
    await configure({ mode: chosen });
    say(`In ${chosen} mode: ${MEANINGS[chosen]}.`);
  },
};
