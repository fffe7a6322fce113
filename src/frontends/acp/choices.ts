import { RequestError, type SessionConfigOption, type SessionModeState } from "@agentclientprotocol/sdk";
import type { AgentStatus } from "../../agent/agent.ts";
import type { AgentOptions } from "../../agent/api.ts";
import { MODES, type Mode } from "../../kernel/approval.ts";
import { openModels } from "../models.ts";

const LABELS: Readonly<Record<Mode, { name: string; description: string }>> = {
  plan: { name: "Plan", description: "Reads and plans, and changes nothing" },
  ask: { name: "Ask", description: "Asks before each change" },
  auto: { name: "Auto", description: "Works in the sandbox, and asks for anything more" },
  yolo: { name: "Yolo", description: "No sandbox and no questions" },
};

export function modesOf({ mode }: AgentStatus): SessionModeState {
  return { currentModeId: mode, availableModes: MODES.map((id) => ({ id, ...LABELS[id] })) };
}

/** The models offered are the one in use and those of each provider that has a key. */
export async function configOptionsOf(status: AgentStatus, options: AgentOptions): Promise<SessionConfigOption[]> {
  const providers = await (await openModels(options)).providers();
  const ready = providers.filter(({ hasKey, needsKey }) => hasKey || !needsKey).flatMap(({ models }) => models);
  const ids = new Set([status.model, ...ready.map(({ id }) => id)]);
  const modes = MODES.map((value) => ({ value, ...LABELS[value] }));
  const models = [...ids].map((value) => ({ value, name: value }));
  return [
    { id: "mode", category: "mode", name: "Mode", type: "select", currentValue: status.mode, options: modes },
    { id: "model", category: "model", name: "Model", type: "select", currentValue: status.model, options: models },
  ];
}

export function reconfiguration(option: string, value: string): { model: string } | { mode: Mode } {
  if (option === "model") return { model: value };
  if (option !== "mode")
    throw RequestError.invalidParams(undefined, `the options are mode and model, not "${option}".`);
  const mode = MODES.find((known) => known === value);
  if (!mode) throw RequestError.invalidParams(undefined, `the modes are ${MODES.join(", ")}, not "${value}".`);
  return { mode };
}
