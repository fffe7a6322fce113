import { ConfigError, messageOf } from "../../util/errors.ts";
import { spelledOut } from "../../util/escape.ts";
import type { AgentLink } from "./agent-link.ts";
import type { CommandContext } from "./commands/command.ts";
import { MODEL_SOURCES } from "./commands/model-sources.ts";
import { paragraph } from "./screen/layout.ts";

/** Opens the first agent, after asking whatever must be asked. */
export async function start(link: AgentLink, context: CommandContext): Promise<void> {
  if (!context.options.trust) await offerTrust(context);
  try {
    await link.open();
  } catch (error) {
    if (!(await import("../models.ts")).lacksModel(error)) throw error;
    await firstRun(link, context, error);
  }
  await context.replay();
}

async function offerTrust({ options, say, print, confirm, width }: CommandContext): Promise<void> {
  const trust = await (await import("../../agent/project.ts")).folderTrust(options);
  if (trust.state === "trusted" || trust.guarded.length === 0) return;
  const since = trust.state === "changed" ? " They have changed since you trusted it." : "";
  say(`This folder's settings can run programs, loosen rules or name servers.${since}`, "warning");
  print(trust.guarded.flatMap((line) => paragraph(spelledOut(line), width)));
  const granted = await confirm("Trust this folder's settings?", [
    { label: "Yes", detail: "until they change", value: true },
    { label: "No", detail: "go on without them", value: false },
  ]);
  if (granted) trust.grant();
}

async function firstRun(link: AgentLink, context: CommandContext, lack: unknown): Promise<void> {
  const models = await (await import("../models.ts")).openModels(context.options);
  // With no model named, the chooser says all that the error would.
  if (!messageOf(lack).includes("\n")) context.say(messageOf(lack), "warning");
  while (!link.isOpen) {
    const source = await context.pick("ZenCode needs a model. How do you want to start?", MODEL_SOURCES);
    if (!source) throw lack;
    const chosen = await source(context, models).catch((error) => {
      throw context.signal.aborted ? lack : error;
    });
    if (!chosen) continue;
    await models.remember(chosen);
    link.options = { ...link.options, model: chosen.model, baseUrl: chosen.baseUrl };
    await link.open().catch((error) => {
      if (!(error instanceof ConfigError)) throw error;
      context.say(error.message, "warning");
    });
  }
  context.say(`Using ${link.agent.status().model}, now and by default. /model changes it.`);
}
